package meshconfig

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	mesh "istio.io/api/mesh/v1alpha1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/registry"
)

// Parse returns defaults as changed by the content of the file called name. A misspelt field or a
// bad value is a [*manifest.Error]: to go on without it could open the mesh.
func Parse(name string, data []byte, defaults *Config) (*Config, error) {
	documents, err := manifest.Parse(name, data)
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return defaults, nil
	case len(documents) > 1:
		return nil, &manifest.Error{Problems: documents[1].Locate([]registry.Problem{{
			Severity: registry.Invalid, Reason: "mesh config is one document", Remedy: "merge this one into the first",
		}})}
	}
	document := documents[0]
	var written mesh.MeshConfig
	if unreadable := kinds.DecodeMessage(document.JSON, &written, ""); len(unreadable) > 0 {
		return nil, &manifest.Error{Problems: document.Locate(explainWrapper(unreadable))}
	}

	b := builder{Config: *defaults}
	b.clusterLocal = maps.Clone(defaults.clusterLocal)
	b.identity(&written)
	b.visibility(&written)
	b.traffic(&written)
	b.accessLog(&written)
	b.defaultConfig(&written)
	b.telemetry(&written, document.JSON)
	if len(b.errors) > 0 {
		return nil, &manifest.Error{Problems: document.Locate(b.errors)}
	}
	b.unimplemented(&written, "", implemented...)
	b.Problems = document.Locate(b.Problems)
	return &b.Config, nil
}

// explainWrapper recognises a file that holds mesh config inside a ConfigMap or Helm values.
func explainWrapper(unreadable []registry.Problem) []registry.Problem {
	for _, p := range unreadable {
		if p.Field == "kind" || p.Field == "meshConfig" {
			p.Remedy = `the file holds MeshConfig's own fields: what a ConfigMap has under "mesh", or Helm values under "meshConfig"`
			return []registry.Problem{p}
		}
	}
	return unreadable
}

var implemented = []string{
	"rootNamespace", "trustDomain", "trustDomainAliases", "caCertificates",
	"discoverySelectors", "defaultServiceExportTo", "defaultVirtualServiceExportTo", "defaultDestinationRuleExportTo", "serviceSettings",
	"outboundTrafficPolicy", "connectTimeout", "protocolDetectionTimeout", "enableAutoMtls", "localityLbSetting", "pathNormalization",
	"accessLogFile", "accessLogFormat", "accessLogEncoding", "defaultConfig",
	"extensionProviders", "defaultProviders", "enableTracing", "enablePrometheusMerge",
}

// A builder lays a file's fields over the defaults.
type builder struct {
	Config
	errors []registry.Problem
}

func (b *builder) invalid(field, value, reason, remedy string) {
	b.errors = append(b.errors, registry.Problem{Severity: registry.Invalid, Field: field, Value: value, Reason: reason, Remedy: remedy})
}

func (b *builder) warn(field, value, reason, remedy string) {
	b.Problems = append(b.Problems, registry.Problem{Severity: registry.Warning, Field: field, Value: value, Reason: reason, Remedy: remedy})
}

func (b *builder) unsupported(field, remedy string) {
	b.Problems = append(b.Problems, registry.Problem{
		Severity: registry.Unsupported, Field: field, Reason: "Fairway does not implement this setting", Remedy: remedy,
	})
}

// unimplemented reports the fields that are set in a message, but not among the known ones.
func (b *builder) unimplemented(message proto.Message, path string, known ...string) {
	var set []string
	message.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		if !slices.Contains(known, field.JSONName()) {
			set = append(set, field.JSONName())
		}
		return true
	})
	slices.SortFunc(set, strings.Compare)
	for _, name := range set {
		b.unsupported(kinds.FieldPath(path, name), "it has no effect, so remove it")
	}
}
