package sidecarscope

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

const (
	unixScheme         = "unix://"
	maxSocketPathBytes = 107 // what sockaddr_un holds
)

// IsProxyPort reports whether a sidecar itself listens on a port.
func IsProxyPort(port uint32) bool {
	return slices.Contains([]uint32{15000, 15001, 15006, 15020, 15021, 15090}, port)
}

var protocols = []string{"HTTP", "HTTPS", "HTTP2", "GRPC", "GRPC-WEB", "TCP", "TLS", "MONGO", "MYSQL", "REDIS"}

func checkSpec(f validate.Field) (Spec, bool) {
	s := f.Spec.(Spec)
	f.At("workloadSelector.labels").Labels(s.WorkloadSelector.GetLabels())
	destinationrule.CheckConnectionPool(f.At("inboundConnectionPool"), s.InboundConnectionPool)
	f.At("outboundTrafficPolicy.egressProxy").Ignored(s.OutboundTrafficPolicy.GetEgressProxy() != nil)
	s.Ingress = listeners(f.At("ingress"), s.Ingress, checkIngress)
	if len(s.Egress) > 0 {
		s.Egress = listeners(f.At("egress"), s.Egress, checkEgress)
		if len(s.Egress) == 0 {
			s.Egress = []*networking.IstioEgressListener{{Hosts: []string{"~/*"}}} // none at all would import everything
		}
	}
	return s, f.Servable()
}

type listener interface {
	GetPort() *networking.SidecarPort
}

// listeners checks a list of listeners, and returns those that are implemented.
func listeners[L listener](f validate.Field, all []L, check func(validate.Field, L) bool) []L {
	var kept []L
	for i, l := range all {
		if !check(f.Item(i), l) {
			continue
		}
		number := l.GetPort().GetNumber()
		switch {
		case !slices.ContainsFunc(kept, func(earlier L) bool { return earlier.GetPort().GetNumber() == number }):
		case number == 0:
			f.Item(i).Invalid("", "is the second listener without a port", "merge the two")
		default:
			f.Item(i).At("port.number").Repeats(fmt.Sprint(number))
		}
		kept = append(kept, l)
	}
	return kept
}

func checkIngress(f validate.Field, l *networking.IstioIngressListener) (implemented bool) {
	if l.Tls != nil {
		f.At("tls").Unsupported("", "the listener is left out", "terminate TLS in the application")
		return false
	}
	if l.Port == nil {
		f.At("port").Missing("give the listener a number and a protocol")
		return false
	}
	l.Bind = checkBind(f.At("bind"), l.Bind)
	checkDefaultEndpoint(f.At("defaultEndpoint"), l.DefaultEndpoint)
	destinationrule.CheckConnectionPool(f.At("connectionPool"), l.ConnectionPool)
	return checkListenerPort(f.At("port"), l.Port)
}

func checkEgress(f validate.Field, l *networking.IstioEgressListener) (implemented bool) {
	if strings.HasPrefix(l.Bind, unixScheme) {
		f.At("bind").Unsupported(l.Bind, "the listener is left out", "bind to a loopback address instead of a Unix socket")
		return false
	}
	l.Bind = checkBind(f.At("bind"), l.Bind)
	if len(l.Hosts) == 0 {
		f.At("hosts").Missing(`list what to import, such as "./*"`)
	}
	for i, host := range l.Hosts {
		l.Hosts[i] = checkImportedHost(f.At("hosts").Item(i), host)
	}
	return l.Port == nil || checkListenerPort(f.At("port"), l.Port)
}

func checkListenerPort(f validate.Field, port *networking.SidecarPort) (implemented bool) {
	switch protocol := strings.ToUpper(port.Protocol); {
	case protocol == "HTTP_PROXY" || protocol == "UDP":
		f.At("protocol").Unsupported(port.Protocol, "the listener is left out", "use HTTP or TCP")
		return false
	case protocol != "" && !slices.Contains(protocols, protocol):
		f.At("protocol").Invalid(port.Protocol, "not a protocol", spelling.Remedy(protocol, protocols))
	}
	f.At("number").Port(port.Number)
	if IsProxyPort(port.Number) {
		f.At("number").Invalid(fmt.Sprint(port.Number), "is one of the sidecar's own ports", "use another")
	}
	return true
}

func checkBind(f validate.Field, written string) string {
	if written == "" {
		return ""
	}
	address, ok := validate.ParseIP(written)
	if !ok {
		f.Invalid(written, "not an IP address", "write one such as 127.0.0.1, or leave it out")
	}
	return address.String()
}

func checkDefaultEndpoint(f validate.Field, endpoint string) {
	if path, isSocket := strings.CutPrefix(endpoint, unixScheme); isSocket && strings.HasPrefix(path, "/") {
		f.AtMost(len(path), maxSocketPathBytes, "bytes in its path")
		f.HeaderText(path)
		return
	}
	withHost := endpoint
	if strings.HasPrefix(endpoint, ":") {
		withHost = "127.0.0.1" + endpoint
	}
	to, err := netip.ParseAddrPort(withHost)
	local := err == nil && to.Port() != 0 && to.Addr().Zone() == "" && (to.Addr().IsLoopback() || to.Addr().IsUnspecified())
	if endpoint != "" && !local {
		f.Invalid(endpoint, "not an endpoint of the workload itself", "write 127.0.0.1:PORT, [::1]:PORT, 0.0.0.0:PORT, [::]:PORT or unix:///PATH")
	}
}

func checkImportedHost(f validate.Field, written string) string {
	namespace, host, found := strings.Cut(written, "/")
	if !found {
		f.Invalid(written, "has no namespace", `write namespace/host, such as "./*" or "*/api.example.com"`)
		return written
	}
	if name := strings.TrimPrefix(namespace, "~"); namespace != "~" && name != "*" && name != "." {
		f.DNSLabel(name)
	}
	return namespace + "/" + f.HostPattern(host)
}
