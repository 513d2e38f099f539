package virtualservice

import (
	"math"
	"slices"
	"strconv"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

func checkSpec(f validate.Field) (Spec, bool) {
	vs := f.Spec.(Spec)
	written := vs.Hosts
	if isDelegate(vs) {
		checkDelegate(f, vs)
	} else {
		checkGateways(f.At("gateways"), vs.Gateways)
		vs.Hosts = checkRoutedHosts(f.At("hosts"), written, boundTo(vs, Mesh))
	}
	f.At("exportTo").ExportTo(vs.ExportTo)
	if len(vs.Http)+len(vs.Tls)+len(vs.Tcp) == 0 {
		f.Invalid("", "has no routes", "add one under http, tls or tcp")
	}
	for i, route := range vs.Http {
		checkHTTPRoute(f.At("http").Item(i), route)
	}
	for i, route := range vs.Tls {
		checkTLSRoute(f.At("tls").Item(i), route, slices.Concat(written, vs.Hosts))
	}
	for i, route := range vs.Tcp {
		checkTCPRoute(f.At("tcp").Item(i), route)
	}
	checkMatchedGateways(f, vs)
	checkClaimsAtGateways(f, vs)
	return vs, f.Servable()
}

func checkRoutedHosts(f validate.Field, written []string, ofMesh bool) []string {
	if len(written) == 0 {
		f.Missing("list the hosts that the routes are for")
	}
	var hosts []string
	for i, name := range written {
		if name == "*" && ofMesh {
			f.Item(i).Invalid(name, "would take all of the mesh's traffic", "name the hosts or a domain such as *.example.com, or list only gateways")
		}
		if host := f.Item(i).Host(name); !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// A clientMatch is the part of an HTTP, TLS or TCP match that is settled when routes are built, and
// not for each request.
type clientMatch interface {
	GetPort() uint32
	GetGateways() []string
	GetSourceLabels() map[string]string
	GetSourceNamespace() string
}

func checkClientMatch(f validate.Field, m clientMatch) {
	f.At("port").OptionalPort(m.GetPort())
	checkGateways(f.At("gateways"), m.GetGateways())
	f.At("sourceLabels").Labels(m.GetSourceLabels())
	if m.GetSourceNamespace() != "" {
		f.At("sourceNamespace").DNSLabel(m.GetSourceNamespace())
	}
}

func checkTCPRoute(f validate.Field, route *networking.TCPRoute) {
	for i, m := range route.Match {
		at := f.At("match").Item(i)
		checkClientMatch(at, m)
		checkSubnets(at.At("destinationSubnets"), m.DestinationSubnets)
		at.At("sourceSubnet").Ignored(m.SourceSubnet != "")
	}
	split(f.At("route"), route.Route)
}

func checkTLSRoute(f validate.Field, route *networking.TLSRoute, hosts []string) {
	if len(route.Match) == 0 {
		f.At("match").Missing("list the sniHosts that the route is for")
	}
	for i, m := range route.Match {
		at := f.At("match").Item(i)
		checkClientMatch(at, m)
		checkSubnets(at.At("destinationSubnets"), m.DestinationSubnets)
		if len(m.SniHosts) == 0 {
			at.At("sniHosts").Missing("list the server names that the route is for")
		}
		for j, name := range m.SniHosts {
			m.SniHosts[j] = checkServerName(at.At("sniHosts").Item(j), name, hosts)
		}
	}
	split(f.At("route"), route.Route)
}

func checkServerName(f validate.Field, written string, hosts []string) string {
	name := f.HostPattern(written)
	switch {
	case name != "*" && strings.HasPrefix(name, "*") && !strings.HasPrefix(name, "*."):
		f.Invalid(written, "a star must stand for whole labels", "write it like *.example.com")
	case !slices.ContainsFunc(hosts, func(host string) bool { return hostmatch.Covers(strings.ToLower(host), name) }):
		f.Invalid(written, "is not among the VirtualService's hosts", "add it to spec.hosts")
	}
	return name
}

func checkSubnets(f validate.Field, ranges []string) {
	for i, text := range ranges {
		f.Item(i).IPRange(text)
	}
}

type share interface {
	GetDestination() *networking.Destination
	GetWeight() int32
}

// split checks the destinations among which a route divides its traffic.
func split[S share](f validate.Field, shares []S) {
	var total int64
	for i, s := range shares {
		checkDestination(f.Item(i).At("destination"), s.GetDestination())
		f.Item(i).At("weight").Count(s.GetWeight())
		total += int64(max(s.GetWeight(), 0))
	}
	switch {
	case len(shares) == 0:
		f.Missing("name a destination")
	case len(shares) > 1 && total == 0:
		f.Invalid("", "no destination has a weight", "give each its share, such as 90 and 10")
	case total > math.MaxUint32:
		f.Invalid(strconv.FormatInt(total, 10), "the weights add up to more than 4294967295", "scale them down")
	}
}

func checkDestination(f validate.Field, d *networking.Destination) {
	if d == nil {
		f.Missing("name a host")
		return
	}
	d.Host = f.At("host").Host(d.Host)
	if d.Host == "*" {
		f.At("host").Invalid(d.Host, "names no service", "name one")
	}
	if d.Subset != "" {
		f.At("subset").DNSLabel(d.Subset)
	}
	f.At("port.number").OptionalPort(d.Port.GetNumber())
}
