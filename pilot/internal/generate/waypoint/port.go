package waypoint

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"time"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A portsKey holds all that the listeners and routes of a service depend on. Its endpoints are not among it.
type portsKey struct {
	view.Routing
	consumers intern.List[view.Consumer]
	front
}

// servicePorts are those listeners and routes, with the clusters that they lead to.
type servicePorts struct {
	share
	specs []cluster.Spec
}

func (g *Generator) buildPorts(_ *incr.Ctx, key portsKey) *servicePorts {
	built, builder, specs := new(servicePorts), g.builderOf(key.front), map[string]cluster.Spec{}
	for _, port := range key.Service.Ports {
		b := portBuilder{
			RouteBuilder: g.RouteBuilder(&key.Routing, port.Number), builder: builder, share: &built.share, declared: port,
			name: "inbound-vip|" + strconv.Itoa(int(port.Number)) + "||" + key.Hostname,
		}
		b.consumerRoutes = g.consumerRoutes(key.consumers, port.Number, specs)
		built.addListeners(builder.Port(b.name, port.Protocol, b.chains()))
		built.addClusters(hbone.InnerCluster(b.name))
		b.addAddresses()
		maps.Copy(specs, b.Clusters)
	}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		built.specs = append(built.specs, specs[name])
	}
	return built
}

// consumerRoutes returns those of a port that are for one namespace's callers each, and notes their clusters.
func (g *Generator) consumerRoutes(consumers intern.List[view.Consumer], port uint16, specs map[string]cluster.Spec) (all []*routev3.Route) {
	for consumer := range consumers.All() {
		if !slices.ContainsFunc(consumer.Routes.HTTP, func(rule routemodel.HTTPRule) bool { return rule.Client.Port == port }) {
			continue
		}
		router := g.RouteBuilder(&consumer.Routing, port)
		for _, r := range router.HTTPRoutes() {
			all = append(all, hbone.FromNamespace(r, consumer.Namespace))
		}
		maps.Copy(specs, router.Clusters)
	}
	return all
}

// A portBuilder makes the resources of one port of a service. They all have the same name.
type portBuilder struct {
	view.RouteBuilder
	builder  listener.Waypoint
	share    *share
	declared aggregate.Port
	name     string

	consumerRoutes []*routev3.Route
}

// chains route every request as the service's, whatever host it names: the address has decided.
func (b portBuilder) chains() (chains []listener.Chain) {
	protocol := b.declared.Protocol
	if protocol.IsHTTP() || protocol == registry.ProtocolAuto {
		host := &routev3.VirtualHost{Name: b.name, Domains: []string{"*"}, Routes: append(b.consumerRoutes, b.HTTPRoutes()...), IncludeRequestAttemptCount: true}
		b.share.add(routes, resources.Encode(b.name, listener.Routes(b.name, host)))
		chains = append(chains, listener.Chain{Match: listener.Match{HTTP: !protocol.IsHTTP()}, Filters: b.builder.Routed(b.declared.Port, b.name)})
	}
	if protocol.IsHTTP() {
		return chains
	}
	for _, r := range b.L4Routes() {
		var match listener.Match
		if len(r.Subnets) > 0 && r.Subnets[0].Bits() > 0 {
			match.Subnet = r.Subnets[0]
		}
		if protocol == registry.ProtocolTLS {
			for _, match.SNI = range r.SNI {
				chains = append(chains, listener.Chain{Match: match, Filters: b.forward(r.Targets)})
			}
		} else if len(r.SNI) == 0 {
			chains = append(chains, listener.Chain{Match: match, Filters: b.forward(r.Targets)})
		}
	}
	return append(chains, listener.Chain{Filters: b.forward([]route.WeightedTarget{{Target: b.DefaultTarget()}})})
}

func (b portBuilder) forward(targets []route.WeightedTarget) listener.Filters {
	f := listener.Forwarding{Targets: targets, Connections: b.Clusters[targets[0].Cluster].Connections}
	f.Opaque = slices.ContainsFunc(targets, func(target route.WeightedTarget) bool {
		spec, found := b.Clusters[target.Cluster]
		return found && spec.AnnouncesHTTP()
	})
	return b.builder.Forwarded(b.Port, f)
}

// The classes of address, the best first. Whoever writes an entry can declare any address, so those are matched
// as ranges are: only after the addresses of Services and of workloads.
const (
	local = iota
	remote
	allocated
	declared
)

// addAddresses claims the port's own, and then those of the Service's copies in other clusters, whose callers may come here.
func (b portBuilder) addAddresses() {
	owner := b.Service.Owner
	claimed := map[netip.Prefix]bool{}
	claim := func(class int, within netip.Prefix) {
		if claimed[within] {
			return
		}
		claimed[within] = true
		a := address{rank: fmt.Sprint(class, owner.Created.UTC().Format(time.DateTime), b.Hostname)}
		if within.IsSingleIP() && class != declared {
			a.domain, a.routes = netip.AddrPortFrom(within.Addr(), b.Port).String(), encodeRoutes(hbone.Route(b.Port, b.name))
		} else {
			a.domain, a.within, a.routes = anyDomain, within, encodeRoutes(hbone.RangeRoute(within, b.Port, b.name))
		}
		b.share.addresses = append(b.share.addresses, a)
	}
	if !owner.Kubernetes() {
		for _, within := range b.declared.Addresses {
			claim(declared, within)
		}
		for _, ip := range b.declared.Allocated {
			claim(allocated, netip.PrefixFrom(ip, ip.BitLen()))
		}
		return
	}
	for _, within := range b.declared.Addresses {
		claim(local, within)
	}
	for _, member := range b.Service.Members {
		for _, within := range member.Addresses {
			claim(remote, within)
		}
	}
}
