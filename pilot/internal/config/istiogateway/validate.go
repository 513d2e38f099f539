package istiogateway

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
)

const leftOut = "the server is left out"

func checkSpec(f validate.Field) (Spec, bool) {
	written := f.Spec.(*networking.Gateway)
	spec := Spec{Selector: written.Selector}
	f.At("selector").Labels(written.Selector)
	if len(written.Servers) == 0 {
		f.At("servers").Missing("add a server")
	}
	if !checkSize(f.At("servers"), written.Servers) {
		return spec, false
	}
	names := map[string]bool{}
	for i, server := range written.Servers {
		at := f.At("servers").Item(i)
		checked, served := checkServer(at, server)
		if names[checked.Name] && checked.Name != "" {
			at.At("port.name").Repeats(checked.Name)
		}
		names[checked.Name] = true
		if served {
			spec.Servers = append(spec.Servers, Server{checked, i})
		}
	}
	// A misspelt selector would select every gateway, and a misspelt TLS setting could admit more clients.
	understood := !slices.ContainsFunc(f.Unreadable, func(p registry.Problem) bool {
		return strings.Contains(p.Field, ".tls") || strings.Count(p.Field, ".") == 1
	})
	if !understood {
		f.Invalid("", "has a field that cannot be read, without which it could admit more than was meant", "mend that field")
	}
	return spec, f.Servable()
}

func checkServer(f validate.Field, written *networking.Server) (server gateway.Server, served bool) {
	server = gateway.Server{API: gateway.Istio, ServerID: gateway.ServerID{Name: written.GetPort().GetName()}}
	server.Hostnames, server.Scopes = checkHosts(f.At("hosts"), written.GetHosts())
	f.At("defaultEndpoint").Ignored(written.GetDefaultEndpoint() != "")
	if strings.HasPrefix(written.GetBind(), "unix://") {
		f.At("bind").Unsupported(written.GetBind(), leftOut, "bind to an IP address")
		return server, false
	}
	server.Bind = checkBind(f.At("bind"), written.GetBind())
	if written.GetPort() == nil {
		f.At("port").Missing("give the port's number, name and protocol")
		return server, false
	}
	server.Port = checkPort(f.At("port"), written.GetPort())
	protocol, known := registry.ParseProtocol(written.GetPort().GetProtocol())
	if !known {
		f.At("port.protocol").Invalid(written.GetPort().GetProtocol(), "not a protocol that a gateway serves", "use HTTP, HTTPS, HTTP2, GRPC, GRPC-WEB, TCP or TLS")
		return server, false
	}
	if protocol == registry.ProtocolTLS {
		served = checkTLSServer(f.At("tls"), written, &server)
		return server, served
	}
	server.Protocol, server.GRPCWeb = gateway.TCP, protocol == registry.ProtocolGRPCWeb
	tls := written.GetTls()
	if protocol.IsHTTP() {
		server.Protocol, server.RedirectToHTTPS = gateway.HTTP, tls.GetHttpsRedirect()
	}
	if tls != nil && (!protocol.IsHTTP() || tls.GetMode() != networking.ServerTLSSettings_PASSTHROUGH || namesCertificates(tls)) {
		f.At("tls").Invalid("", "is set on a plaintext port", "use the protocol HTTPS or TLS; an HTTP port takes only httpsRedirect")
	}
	return server, true
}

func checkBind(f validate.Field, written string) netip.Addr {
	address, ok := validate.ParseIP(written)
	if written != "" && !ok {
		f.Invalid(written, "not an IP address", "write one of the pod's own, or remove it")
	}
	if address.IsUnspecified() {
		return netip.Addr{}
	}
	return address
}

func checkPort(f validate.Field, port *networking.Port) uint16 {
	if number := port.GetNumber(); number == 0 || number > 65535 {
		f.At("number").Invalid(strconv.FormatUint(uint64(number), 10), "not a port", "use 1 to 65535")
	}
	if port.GetName() == "" {
		f.At("name").Missing("name the port")
	}
	f.At("name").HeaderText(port.GetName())
	f.At("targetPort").Ignored(port.GetTargetPort() != 0) //nolint:staticcheck // It is reported.
	return uint16(port.GetNumber())
}

func checkHosts(f validate.Field, written []string) (intern.List[string], intern.List[gateway.Scope]) {
	if len(written) == 0 {
		f.Missing(`name a host, or "*"`)
	}
	var (
		hostnames []string
		scopes    []gateway.Scope
	)
	for i, text := range written {
		scope := checkHost(f.Item(i), text)
		hostnames, scopes = append(hostnames, scope.Hostname), append(scopes, scope)
	}
	slices.Sort(hostnames)
	return intern.Of(slices.Compact(hostnames)), intern.Of(scopes)
}

func checkHost(f validate.Field, written string) gateway.Scope {
	namespace, host, scoped := strings.Cut(written, "/")
	if !scoped {
		namespace, host = "*", written
	}
	switch namespace {
	case ".":
		namespace = f.Meta.Namespace
	case "*", "~":
	default:
		f.DNSLabel(namespace)
	}
	host = f.HostPattern(host)
	if !gateway.IsServerName(host) {
		f.Invalid(written, "a wildcard must be a whole label", "write one such as *.example.com")
	}
	return gateway.Scope{Namespace: namespace, Hostname: host}
}
