package manifests

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	mesh "istio.io/api/mesh/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// derivedLines are the definitions of the values' schema that come from Istio's API, one a line.
var derivedLines = regexp.MustCompile(`(?m)^    "istio\..*\n`)

func TestSchemaIsInStepWithTheAPI(t *testing.T) {
	const path, definitionsOpen = "fairway/values.schema.json", "  \"definitions\": {\n"
	found := definitions{}
	found.ofMessage(new(mesh.MeshConfig).ProtoReflect().Descriptor())
	lines := definitionsOpen
	for _, name := range slices.Sorted(maps.Keys(found)) {
		encoded, err := json.Marshal(found[name])
		harness.Must(t, err)
		lines += fmt.Sprintf("    %q: %s,\n", name, encoded)
	}
	written, err := os.ReadFile(path)
	harness.Must(t, err)
	requireContent(t, path, strings.Replace(derivedLines.ReplaceAllString(string(written), ""), definitionsOpen, lines, 1))
}

// A schema is the part of JSON Schema that protobuf's JSON mapping needs.
type schema struct {
	Ref        string            `json:"$ref,omitempty"`
	Type       []string          `json:"type,omitempty"`
	Enum       []json.RawMessage `json:"enum,omitempty"`
	Pattern    string            `json:"pattern,omitempty"`
	Minimum    *int              `json:"minimum,omitempty"`
	Items      *schema           `json:"items,omitempty"`
	Properties map[string]schema `json:"properties,omitempty"`
	Others     json.RawMessage   `json:"additionalProperties,omitempty"`
}

// typed also admits null, which leaves a field unset.
func typed(types ...string) schema { return schema{Type: append(types, "null")} }

type definitions map[protoreflect.FullName]schema

func (d definitions) ofMessage(message protoreflect.MessageDescriptor) schema {
	switch name := message.FullName(); {
	case name == "google.protobuf.Duration":
		s := typed("string")
		s.Pattern = `^[-+]?(0|([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+)$`
		return s
	case name == "google.protobuf.Struct":
		return typed("object")
	case name.Parent() == "google.protobuf" && message.Fields().ByName("value") != nil: // a wrapper
		return d.ofValue(message.Fields().ByName("value"))
	}
	if _, known := d[message.FullName()]; !known {
		s := typed("object")
		s.Properties, s.Others = map[string]schema{}, json.RawMessage("false")
		d[message.FullName()] = s
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			s.Properties[field.JSONName()], s.Properties[field.TextName()] = d.ofField(field), d.ofField(field)
		}
	}
	return schema{Ref: "#/definitions/" + string(message.FullName())}
}

func (d definitions) ofField(field protoreflect.FieldDescriptor) (s schema) {
	switch {
	case field.IsMap():
		s = typed("object")
		s.Others, _ = json.Marshal(d.ofValue(field.MapValue())) // a schema always encodes
	case field.IsList():
		s = typed("array")
		s.Items = new(d.ofValue(field))
	default:
		s = d.ofValue(field)
	}
	return s
}

// ofValue describes one value of a field. A number may also be written in quotes.
func (d definitions) ofValue(field protoreflect.FieldDescriptor) (s schema) {
	switch field.Kind() {
	case protoreflect.MessageKind:
		s = d.ofMessage(field.Message())
	case protoreflect.EnumKind:
		for i := range field.Enum().Values().Len() {
			value := field.Enum().Values().Get(i)
			s.Enum = append(s.Enum, fmt.Appendf(nil, "%q", value.Name()), fmt.Append(nil, value.Number()))
		}
		s.Enum = append(s.Enum, json.RawMessage("null"))
	case protoreflect.BoolKind:
		s = typed("boolean")
	case protoreflect.StringKind, protoreflect.BytesKind:
		s = typed("string")
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		s = typed("number", "string")
		s.Pattern = `^-?[0-9]+(\.[0-9]+)?$`
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind:
		s = typed("integer", "string")
		s.Pattern, s.Minimum = `^[0-9]+$`, new(0)
	default:
		s = typed("integer", "string")
		s.Pattern = `^-?[0-9]+$`
	}
	return s
}

func TestHelmRefusesTheMeshConfigThatTheControlPlaneCannotRead(t *testing.T) {
	for config, slip := range map[string]string{
		`{outboundTrafficPolicy: {mode: REGISTRY_ONLY}, connect_timeout: 1m30s, enableAutoMtls: false, accessLogEncoding: 1, trustDomainAliases: null,
		  defaultConfig: {concurrency: "4", proxyMetadata: {A: b}, tracing: {sampling: 0.5}},
		  extensionProviders: [{name: a, envoyFileAccessLog: {logFormat: {labels: {any: thing}}}}]}`: "",
		`{outboundTraficPolicy: {mode: REGISTRY_ONLY}}`:                     "outboundTraficPolicy",
		`{outboundTrafficPolicy: {mode: REGISTRY-ONLY}}`:                    "outboundTrafficPolicy/mode",
		`{connectTimeout: 5}`:                                               "connectTimeout",
		`{connectTimeout: 5 seconds}`:                                       "connectTimeout",
		`{enableAutoMtls: "false"}`:                                         "enableAutoMtls",
		`{discoverySelectors: {matchLabels: {a: b}}}`:                       "discoverySelectors",
		`{defaultConfig: {proxyMetadata: {ISTIO_META_DNS_CAPTURE: true}}}`:  "ISTIO_META_DNS_CAPTURE",
		`{extensionProviders: [{name: a, zipkin: {service: a, port: -1}}]}`: "zipkin/port",
	} {
		text, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(config, "\t", "")))
		harness.Must(t, err)
		if unreadable := kinds.DecodeMessage(text, new(mesh.MeshConfig), ""); (len(unreadable) == 0) != (slip == "") {
			t.Errorf("%s: the control plane finds %v", config, unreadable)
		}
		_, err = template(t, "--set=crds.install=false", "--values="+harness.WriteFile(t, "values.json", `{"meshConfig": `+string(text)+"}"))
		if (err == nil) != (slip == "") || err != nil && !strings.Contains(err.Error(), slip) {
			t.Errorf("%s: want an error that names %q, got %v", config, slip, err)
		}
	}
}
