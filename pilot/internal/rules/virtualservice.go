package rules

import (
	"math"
	"slices"
	"strconv"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
)

func virtualService(rule *VirtualService, f field) bool {
	vs := rule.Spec
	if len(vs.Hosts) == 0 && len(vs.Gateways) == 0 {
		f.at("hosts").unsupported("", "a delegate, which has no hosts, has no effect", "list the hosts that the routes are for")
		return false
	}
	f.at("gateways").gateways(vs.Gateways)
	if !BindsToMesh(vs.Gateways) {
		return false
	}
	written := vs.Hosts
	vs.Hosts = f.at("hosts").routedHosts(written)
	f.at("exportTo").exportTo(vs.ExportTo)
	if len(vs.Http)+len(vs.Tls)+len(vs.Tcp) == 0 {
		f.invalid("", "has no routes", "add one under http, tls or tcp")
	}
	for i, route := range vs.Http {
		f.at("http").item(i).httpRoute(route)
	}
	for i, route := range vs.Tls {
		f.at("tls").item(i).tlsRoute(route, slices.Concat(written, vs.Hosts))
	}
	for i, route := range vs.Tcp {
		f.at("tcp").item(i).tcpRoute(route)
	}
	return f.servable()
}

func (f field) gateways(names []string) {
	for i, name := range names {
		if name != meshGateway {
			f.item(i).unsupported(name, "no gateway gets these routes", `list "mesh" to give them to sidecars`)
		}
	}
}

func (f field) routedHosts(written []string) []string {
	if len(written) == 0 {
		f.missing("list the hosts that the routes are for")
	}
	var hosts []string
	for i, name := range written {
		if name == "*" {
			f.item(i).invalid(name, "would take all of the mesh's traffic", "name the hosts, or a domain such as *.example.com")
		}
		if host := f.item(i).host(name); !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// A ClientMatch is the part of an HTTP, TLS or TCP match that is settled when routes are built, and
// not for each request.
type ClientMatch interface {
	GetPort() uint32
	GetGateways() []string
	GetSourceLabels() map[string]string
	GetSourceNamespace() string
}

func (f field) clientMatch(m ClientMatch) {
	f.at("port").optionalPort(m.GetPort())
	f.at("gateways").gateways(m.GetGateways())
	f.at("sourceLabels").labels(m.GetSourceLabels())
	if m.GetSourceNamespace() != "" {
		f.at("sourceNamespace").dnsLabel(m.GetSourceNamespace())
	}
}

func (f field) tcpRoute(route *networking.TCPRoute) {
	for i, m := range route.Match {
		at := f.at("match").item(i)
		at.clientMatch(m)
		at.at("destinationSubnets").subnets(m.DestinationSubnets)
		at.at("sourceSubnet").ignored(m.SourceSubnet != "")
	}
	split(f.at("route"), route.Route)
}

func (f field) tlsRoute(route *networking.TLSRoute, hosts []string) {
	if len(route.Match) == 0 {
		f.at("match").missing("list the sniHosts that the route is for")
	}
	for i, m := range route.Match {
		at := f.at("match").item(i)
		at.clientMatch(m)
		at.at("destinationSubnets").subnets(m.DestinationSubnets)
		if len(m.SniHosts) == 0 {
			at.at("sniHosts").missing("list the server names that the route is for")
		}
		for j, name := range m.SniHosts {
			m.SniHosts[j] = at.at("sniHosts").item(j).serverName(name, hosts)
		}
	}
	split(f.at("route"), route.Route)
}

func (f field) serverName(written string, hosts []string) string {
	name := f.hostPattern(written)
	switch {
	case strings.HasPrefix(name, "*") && !strings.HasPrefix(name, "*."):
		f.invalid(written, "a star must stand for whole labels", "write it like *.example.com")
	case !slices.ContainsFunc(hosts, func(host string) bool { return hostmatch.Covers(strings.ToLower(host), name) }):
		f.invalid(written, "is not among the VirtualService's hosts", "add it to spec.hosts")
	}
	return name
}

func (f field) subnets(ranges []string) {
	for i, text := range ranges {
		f.item(i).ipRange(text)
	}
}

type share interface {
	GetDestination() *networking.Destination
	GetWeight() int32
}

// split checks the destinations among which a route divides its traffic.
func split[S share](f field, shares []S) {
	var total int64
	for i, s := range shares {
		f.item(i).at("destination").destination(s.GetDestination())
		f.item(i).at("weight").count(s.GetWeight())
		total += int64(max(s.GetWeight(), 0))
	}
	switch {
	case len(shares) == 0:
		f.missing("name a destination")
	case len(shares) > 1 && total == 0:
		f.invalid("", "no destination has a weight", "give each its share, such as 90 and 10")
	case total > math.MaxUint32:
		f.invalid(strconv.FormatInt(total, 10), "the weights add up to more than 4294967295", "scale them down")
	}
}

func (f field) destination(d *networking.Destination) {
	if d == nil {
		f.missing("name a host")
		return
	}
	if d.Host = f.at("host").host(d.Host); d.Host == "*" {
		f.at("host").invalid(d.Host, "names no service", "name one")
	}
	if d.Subset != "" {
		f.at("subset").dnsLabel(d.Subset)
	}
	f.at("port.number").optionalPort(d.Port.GetNumber())
}
