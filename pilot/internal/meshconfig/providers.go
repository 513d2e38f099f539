package meshconfig

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	mesh "istio.io/api/mesh/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A Provider is an item of extensionProviders. At most one of its kinds is set. One that is faulty or
// not implemented has none, and does nothing.
type Provider struct {
	Name    string
	Field   string          // where the file has it; empty if it is built in
	Service ProviderService // zero if proxies call none

	Prometheus bool
	FileLog    *FileLog
	OTelLog    *OTelLog
	OTelTracer *OTelTracer
	Zipkin     *Zipkin
	ExtAuthz   *ExtAuthz
}

// A ProviderService is a server that proxies call on their own behalf.
type ProviderService struct {
	Namespace string // that must define the host; empty for any
	Hostname  string
	Port      uint16
	GRPC      bool
	ByDNS     bool // the proxy resolves the name, which need not be one of the mesh
}

// Cluster returns the name of the cluster that every proxy which uses the provider has for it.
func (s ProviderService) Cluster() string {
	variant, host := "", s.Hostname
	if s.GRPC {
		variant = "grpc"
	} else if s.ByDNS {
		variant = "dns"
	}
	if s.Namespace != "" {
		host = s.Namespace + "/" + host
	}
	return fmt.Sprintf("provider|%d|%s|%s", s.Port, variant, host)
}

// Authority returns the host and the port, as a URL has them.
func (s ProviderService) Authority() string {
	return net.JoinHostPort(s.Hostname, strconv.Itoa(int(s.Port)))
}

// The providers that every mesh has, unless it gives one of its own the name.
const (
	PrometheusProvider = "prometheus"
	EnvoyProvider      = "envoy"
)

// Provider returns the provider of a name, in any case, or nil.
func (c *Config) Provider(name string) *Provider {
	if i := slices.IndexFunc(c.Providers, func(p *Provider) bool { return strings.EqualFold(p.Name, name) }); i >= 0 {
		return c.Providers[i]
	}
	return nil
}

// builtInProviders take the format of the mesh's own access log.
func (c *Config) builtInProviders() []*Provider {
	return []*Provider{
		{Name: PrometheusProvider, Prometheus: true},
		{Name: EnvoyProvider, FileLog: c.ownLog(standardOutput)},
	}
}

func (b *builder) providers(m *mesh.MeshConfig) {
	b.Providers = nil
	for i, written := range m.GetExtensionProviders() {
		name, field := written.GetName(), fmt.Sprintf("extensionProviders[%d]", i)
		p := &Provider{Name: name, Field: field}
		named := b.tolerate("until then this item is left out", func() {
			if name == "" {
				b.invalid(field+".name", "", "is required", "name the provider")
			} else if b.Provider(name) != nil {
				b.invalid(field+".name", name, "occurs twice", "keep one of the two")
			}
		})
		if !named {
			continue
		}
		if !b.tolerate("until then the provider does nothing", func() { b.provider(p, written) }) {
			p = &Provider{Name: name, Field: field}
		}
		b.Providers = append(b.Providers, p)
	}
	for _, p := range b.builtInProviders() {
		if b.Provider(p.Name) == nil {
			b.Providers = append(b.Providers, p)
		}
	}
}

func (b *builder) provider(p *Provider, written *mesh.MeshConfig_ExtensionProvider) {
	path := p.Field + "." + chosenField(written.ProtoReflect(), "provider")
	switch kind := written.GetProvider().(type) {
	case nil:
		b.invalid(p.Field, p.Name, "is of no kind", "add one, such as opentelemetry or envoyFileAccessLog")
	case *mesh.MeshConfig_ExtensionProvider_Prometheus:
		p.Prometheus = true
	case *mesh.MeshConfig_ExtensionProvider_EnvoyFileAccessLog:
		p.FileLog = b.fileLog(path, kind.EnvoyFileAccessLog)
	case *mesh.MeshConfig_ExtensionProvider_EnvoyOtelAls:
		p.OTelLog, p.Service = b.otelLog(path, kind.EnvoyOtelAls)
	case *mesh.MeshConfig_ExtensionProvider_Opentelemetry:
		p.OTelTracer, p.Service = b.otelTracer(path, kind.Opentelemetry)
	case *mesh.MeshConfig_ExtensionProvider_Zipkin:
		p.Zipkin, p.Service = b.zipkin(path, kind.Zipkin)
	case *mesh.MeshConfig_ExtensionProvider_EnvoyExtAuthzHttp:
		p.ExtAuthz, p.Service = b.extAuthzHTTP(path, kind.EnvoyExtAuthzHttp)
	case *mesh.MeshConfig_ExtensionProvider_EnvoyExtAuthzGrpc:
		p.ExtAuthz, p.Service = b.extAuthzGRPC(path, kind.EnvoyExtAuthzGrpc)
	default:
		b.unsupported(path, "the provider does nothing: for traces and logs, use opentelemetry, zipkin, envoyOtelAls or envoyFileAccessLog")
	}
}

// chosenField returns the name of the field of a oneof that is set, if any.
func chosenField(m protoreflect.Message, oneof protoreflect.Name) string {
	if field := m.WhichOneof(m.Descriptor().Oneofs().ByName(oneof)); field != nil {
		return field.JSONName()
	}
	return ""
}

// providerService reads the fields service, which is "[namespace/]hostname", and port.
func (b *builder) providerService(path, service string, port uint32, grpc bool) ProviderService {
	s := ProviderService{Hostname: strings.TrimSuffix(strings.ToLower(service), "."), Port: uint16(port), GRPC: grpc}
	namespace, hostname, qualified := strings.Cut(s.Hostname, "/")
	if qualified {
		s.Namespace, s.Hostname = namespace, hostname
	}
	if qualified && !isNamespace(namespace) || len(validation.IsDNS1123Subdomain(s.Hostname)) > 0 {
		b.invalid(path+".service", service, "not a service's name", "write a full hostname, such as collector.observability.svc.cluster.local")
	}
	if port == 0 || port > math.MaxUint16 {
		b.invalid(path+".port", fmt.Sprint(port), "not a port", "write the service's port, from 1 to 65535")
	}
	return s
}

// tolerate runs read, and reports whether it found no error. Its errors are only reported: a mistake
// in such a setting opens nothing, so it must not keep the control plane from starting.
func (b *builder) tolerate(consequence string, read func()) bool {
	before := len(b.errors)
	read()
	found := b.errors[before:]
	for _, problem := range found {
		problem.Remedy += " (" + consequence + ")"
		b.Problems = append(b.Problems, problem)
	}
	b.errors = b.errors[:before]
	return len(found) == 0
}
