package meshconfig

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	mesh "istio.io/api/mesh/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/pilot/internal/logformat"
)

// Tracing is defaultConfig.tracing: what holds where no Telemetry says otherwise.
type Tracing struct {
	// Tracer is for a proxy that has neither a Telemetry about tracing nor a default provider. It may be nil.
	Tracer       *Provider
	Sampling     float64 // in percent
	Tags         []SpanTag
	NoIstioTags  bool
	MaxTagLength uint32
	MeshID       string // empty for the trust domain
}

const defaultSampling = 1

// A SpanTag is a custom tag of every span.
type SpanTag struct {
	Name    string
	Source  TagSource
	Value   string // the text, the format, or the name of the variable or the header
	Default string
}

// A TagSource says where a tag's value comes from.
type TagSource uint8

// The sources. A tag with NoSource is faulty.
const (
	NoSource TagSource = iota
	FromLiteral
	FromEnvironment
	FromHeader
	FromFormat
)

// Check returns why Envoy would reject the tag, or nil.
func (t SpanTag) Check() *logformat.Fault {
	switch {
	case t.Name == "":
		return &logformat.Fault{Reason: "a tag has no name", Remedy: "name it"}
	case t.Source == NoSource || t.Value == "":
		return &logformat.Fault{Reason: "has no value", Remedy: "give it a literal's value, or the name of an environment variable or a header"}
	case t.Source == FromHeader && !httpguts.ValidHeaderFieldName(strings.TrimPrefix(t.Value, ":")):
		return &logformat.Fault{Reason: "its header's name is not one", Remedy: "use letters, digits and '-'"}
	case t.Source == FromFormat:
		return logformat.CheckText(t.Value)
	}
	return nil
}

func (b *builder) tracing(m *mesh.MeshConfig) {
	const path, ignored = "defaultConfig.tracing", "until then it is ignored"
	written := m.GetDefaultConfig().GetTracing()
	b.unimplemented(written, path, "zipkin", "sampling", "customTags", "maxPathTagLength", "enableIstioTags", "tlsSettings")
	b.Tracing.MeshID, b.Tracing.MaxTagLength = m.GetDefaultConfig().GetMeshId(), written.GetMaxPathTagLength()
	b.Tracing.NoIstioTags = written.GetEnableIstioTags() != nil && !written.GetEnableIstioTags().GetValue()
	b.tolerate(ignored, func() {
		if percent := written.GetSampling(); percent >= 0 && percent <= 100 {
			b.Tracing.Sampling = cmp.Or(percent, b.Tracing.Sampling)
		} else {
			b.invalid(path+".sampling", fmt.Sprint(percent), "out of range", "use a number from 0 to 100")
		}
		for _, name := range slices.Sorted(maps.Keys(written.GetCustomTags())) {
			tag := spanTag(name, written.GetCustomTags()[name])
			if fault := tag.Check(); fault != nil {
				b.invalid(path+".customTags."+name, "", fault.Reason, fault.Remedy)
			} else {
				b.Tracing.Tags = append(b.Tracing.Tags, tag)
			}
		}
	})
	switch {
	case written.GetTlsSettings().GetMode() != 0:
		b.unsupported(path+".tlsSettings", "no spans are sent to this address: use a zipkin provider, and a DestinationRule for its TLS")
	case written.GetZipkin() != nil:
		b.tolerate(ignored, func() { b.Tracing.Tracer = b.zipkinAt(path+".zipkin.address", written.GetZipkin().GetAddress()) })
	}
}

func spanTag(name string, written *mesh.Tracing_CustomTag) SpanTag {
	switch source := written.GetType().(type) {
	case *mesh.Tracing_CustomTag_Literal:
		return SpanTag{name, FromLiteral, source.Literal.GetValue(), ""}
	case *mesh.Tracing_CustomTag_Environment:
		return SpanTag{name, FromEnvironment, source.Environment.GetName(), source.Environment.GetDefaultValue()}
	case *mesh.Tracing_CustomTag_Header:
		return SpanTag{name, FromHeader, source.Header.GetName(), source.Header.GetDefaultValue()}
	}
	return SpanTag{Name: name}
}

func (b *builder) zipkinAt(field, address string) *Provider {
	host, portText, _ := net.SplitHostPort(strings.ToLower(address))
	port, err := strconv.ParseUint(portText, 10, 16)
	_, notIP := netip.ParseAddr(host)
	if err != nil || port == 0 || notIP != nil && len(validation.IsDNS1123Subdomain(strings.TrimSuffix(host, "."))) > 0 {
		b.invalid(field, address, "not an address", "write a host and a port, such as zipkin.istio-system:9411")
		return nil
	}
	return &Provider{
		Field: field, Service: ProviderService{Hostname: host, Port: uint16(port), ByDNS: true},
		Zipkin: &Zipkin{Export: Export{Path: zipkinPath, Timeout: defaultExportTimeout}},
	}
}
