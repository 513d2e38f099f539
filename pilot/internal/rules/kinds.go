package rules

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
)

// The names of the kinds of rule.
const (
	KindDestinationRule     = "DestinationRule"
	KindVirtualService      = "VirtualService"
	KindSidecar             = "Sidecar"
	KindPeerAuthentication  = "PeerAuthentication"
	KindAuthorizationPolicy = "AuthorizationPolicy"
)

// Kinds returns the kinds of rule, and then Istio's kinds whose objects are only reported.
// Short host names are completed with the cluster's domain, such as "cluster.local".
func Kinds(domain string) []kinds.Kind {
	var (
		networking = api{"networking.istio.io", []string{"v1", "v1beta1", "v1alpha3"}}
		security   = api{"security.istio.io", []string{"v1", "v1beta1"}}
		telemetry  = api{"telemetry.istio.io", []string{"v1", "v1alpha1"}}
		extensions = api{"extensions.istio.io", []string{"v1alpha1"}}
	)
	return []kinds.Kind{
		implemented(networking.kind(KindDestinationRule, "destinationrules"), domain, destinationRule),
		implemented(networking.kind(KindVirtualService, "virtualservices"), domain, virtualService),
		implemented(networking.kind(KindSidecar, "sidecars"), domain, sidecar),
		implemented(security.kind(KindPeerAuthentication, "peerauthentications"), domain, peerAuthentication),
		implemented(security.kind(KindAuthorizationPolicy, "authorizationpolicies"), domain, authorizationPolicy),

		reported(networking.kind("Gateway", "gateways")),
		reported(networking.kind("WorkloadGroup", "workloadgroups")),
		reported(networking.only("v1alpha3").kind("EnvoyFilter", "envoyfilters")),
		reported(networking.only("v1beta1").kind("ProxyConfig", "proxyconfigs")),
		reported(security.kind("RequestAuthentication", "requestauthentications")),
		reported(telemetry.kind("Telemetry", "telemetries")),
		reported(extensions.kind("WasmPlugin", "wasmplugins")),
		reported(extensions.kind("TrafficExtension", "trafficextensions")),
	}
}

type api struct {
	group    string
	versions []string
}

func (a api) only(version string) api { return api{a.group, []string{version}} }

func (a api) kind(name, plural string) kinds.Kind {
	return kinds.Kind{Group: a.group, Versions: a.versions, Name: name, Plural: plural, FailsClosed: a.group == "security.istio.io"}
}

// implemented completes a kind with the function that checks and rewrites one of its rules, and
// says whether to serve it.
func implemented[S proto.Message](kind kinds.Kind, domain string, check func(*Rule[S], field) bool) kinds.Kind {
	kind.NewSpec = func() proto.Message {
		var spec S
		return spec.ProtoReflect().New().Interface()
	}
	kind.Convert = func(o kinds.Object) (registry.Value, []registry.Problem) {
		rule := &Rule[S]{Namespace: o.Meta.Namespace, Name: o.Meta.Name, Created: o.Meta.CreationTimestamp.Time, Spec: o.Spec.(S)}
		spec := field{&review{Object: o, domain: domain, problems: slices.Clone(o.Unreadable)}, "spec"}
		spec.wellFormed(o.Spec.ProtoReflect())
		if !check(rule, spec) {
			return nil, spec.problems
		}
		return rule, spec.problems
	}
	return kind
}

func reported(kind kinds.Kind) kinds.Kind {
	kind.Unimplemented = true
	kind.NewSpec = func() proto.Message { return new(structpb.Struct) }
	kind.Convert = func(kinds.Object) (registry.Value, []registry.Problem) {
		return nil, []registry.Problem{{
			Severity: registry.Unsupported, Field: "kind", Value: kind.Name,
			Reason: "this kind is not implemented, so the object has no effect", Remedy: "delete it, unless something else reads it",
		}}
	}
	return kind
}
