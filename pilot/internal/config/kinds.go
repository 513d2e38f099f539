// Package config lists the kinds of config object that Fairway reads. Each is a package below this
// one, with its validation, index keys, checks and lookups.
//
// What a kind lets through is safe to translate: hosts are fully qualified, an invalid traffic rule
// is left out, and a security policy that cannot be honoured has been replaced by one that fails
// closed for the same workloads.
package config

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/status"
	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/serviceentry"
)

// Kinds returns every kind, for a cluster with a DNS domain such as "cluster.local". The chart's
// permissions and webhook rules are written from it.
func Kinds(domain string) []kinds.Kind {
	const networking, extensions = configstore.NetworkingGroup, "extensions.istio.io"
	all := append(serviceentry.Kinds(),
		destinationrule.Kind.Reader(domain),
		virtualservice.Kind.Reader(domain),
		istiogateway.Kind.Reader(domain),
		sidecarscope.Kind.Reader(domain),
		proxyconfig.Kind.Reader(domain),
		telemetry.Kind.Reader(domain),
		peerauthn.Kind.Reader(domain),
		requestauthn.Kind.Reader(domain),
		authzpolicy.Kind.Reader(domain),

		unimplemented(networking, "WorkloadGroup", "workloadgroups", configstore.NetworkingVersions...),
		unimplemented(networking, "EnvoyFilter", "envoyfilters", "v1alpha3"),
		unimplemented(extensions, "WasmPlugin", "wasmplugins", "v1alpha1"),
		unimplemented(extensions, "TrafficExtension", "trafficextensions", "v1alpha1"),
	)
	for i, kind := range all {
		all[i] = namingHosts(kind, domain)
	}
	return append(all, gatewayapi.Kinds(domain, status.Checks, status.Previews)...)
}

// unimplemented returns a kind whose objects are only reported.
func unimplemented(group, name, plural string, versions ...string) kinds.Kind {
	return kinds.Kind{
		Group: group, Name: name, Plural: plural, Versions: versions, Unimplemented: true, AlwaysAdmitted: true,
		NewSpec: func() proto.Message { return new(structpb.Struct) },
		Convert: func(kinds.Object) (registry.Value, []registry.Problem) {
			return nil, []registry.Problem{{
				Severity: registry.Unsupported, Field: "kind", Value: name,
				Reason: "this kind is not implemented, so the object has no effect", Remedy: "delete it, unless something else reads it",
			}}
		},
	}
}
