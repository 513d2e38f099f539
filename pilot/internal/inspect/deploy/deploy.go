// Package deploy works out what a cluster adds to some manifests once they are applied: the pods of Deployments and
// Gateways, their proxies, their addresses and the EndpointSlices. Without those, files alone lead a request nowhere.
package deploy

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

// A Result is what is added.
type Result struct {
	// Records take the place of those with the same Ref.
	Records []registry.Record
	Guesses
}

// Guesses are what the files leave open. No denial that rests on one is certain.
type Guesses struct {
	ByPod      map[registry.Ref]Guess
	Everywhere []Guess
}

// A Guess is what is taken for granted, and what it would take to know.
type Guess struct{ Assumed, Missing string }

// Options describe the control plane.
type Options struct {
	RootNamespace, Domain string
	Revision              revision.Identity
	// TrustDomain is set if no mesh config is given, and so it is only the default.
	TrustDomain string
}

// A cluster is the objects as they are so far.
type cluster struct {
	Options
	Result
	namespaces map[string]registry.Labels
	pods       map[string][]pod // by namespace
	services   map[registry.Ref]*registry.Service
	sliced     map[registry.Ref]bool // the Services that have an EndpointSlice
	problems   map[registry.Ref][]registry.Problem
	last       netip.Addr
}

type pod struct {
	ref registry.Ref
	*registry.Workload
	added bool // no slice can list it yet
}

// Apply returns what follows from the records, among which are those of [Kinds].
func Apply(records []registry.Record, options Options) Result {
	c := &cluster{
		Options: options, Result: Result{Guesses: Guesses{ByPod: map[registry.Ref]Guess{}}},
		namespaces: map[string]registry.Labels{}, pods: map[string][]pod{}, services: map[registry.Ref]*registry.Service{},
		sliced: map[registry.Ref]bool{}, problems: map[registry.Ref][]registry.Problem{}, last: served.Unassigned.Addr(),
	}
	records = slices.SortedFunc(slices.Values(records), func(a, b registry.Record) int { return a.Ref.Compare(b.Ref) })
	for _, r := range records {
		c.note(r)
	}
	for _, r := range records {
		c.guessAt(r)
		if w, isWorkload := r.Value.(*registry.Workload); isWorkload && r.Ref.Kind == registry.KindPod {
			c.addPod(r.Ref, w)
		}
	}
	for _, r := range records {
		if t, isTemplate := r.Value.(*template); isTemplate {
			c.addReplicas(r.Ref, t)
		}
	}
	for _, r := range records {
		switch o := r.Value.(type) {
		case *gatewayapi.GatewayObject:
			c.addGateway(r.Ref, o.Spec)
		case *istiogateway.Object:
			c.addIstioGateway(r.Ref, o.Spec)
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(c.services), registry.Ref.Compare) {
		c.addEndpoints(ref, c.services[ref])
	}
	return c.Result
}

func (c *cluster) note(r registry.Record) {
	c.problems[r.Ref] = r.Problems
	switch value := r.Value.(type) {
	case *registry.Namespace:
		c.namespaces[r.Ref.Name] = value.Labels
	case *registry.Service:
		if r.Ref.Kind == registry.KindService {
			c.services[r.Ref] = value
		}
	case *registry.EndpointSet:
		c.sliced[registry.Ref{Source: r.Ref.Source, Kind: registry.KindService, Namespace: r.Ref.Namespace, Name: value.Service}] = true
	}
}

func (c *cluster) put(ref registry.Ref, value registry.Value) {
	c.Records = append(c.Records, registry.Record{Ref: ref, Value: value, Problems: c.problems[ref]})
}

func (c *cluster) newAddress() netip.Addr {
	c.last = c.last.Next()
	return c.last
}

// addEndpoints lists a Service's pods that no slice has, and gives it a ClusterIP if it has none.
func (c *cluster) addEndpoints(ref registry.Ref, service *registry.Service) {
	for i, p := range c.pods[ref.Namespace] {
		if len(service.Selector) == 0 || !p.Labels.Contains(service.Selector) || len(p.Addresses) == 0 || c.sliced[ref] && !p.added {
			continue
		}
		slice := &registry.EndpointSet{Service: ref.Name, Members: []registry.Member{{Address: p.Addresses[0], Health: p.Health, Pod: p.ref.Name, Node: p.Node}}}
		if service.Resolution == registry.ResolveNone {
			slice.Members[0].Hostname = p.ref.Name
		}
		for _, port := range service.Ports {
			target := cmp.Or(port.Target, port.Number)
			if port.TargetName != "" {
				at := slices.IndexFunc(p.Ports, func(own registry.NamedPort) bool { return own.Name == port.TargetName })
				if at < 0 {
					continue
				}
				target = p.Ports[at].Number
			}
			slice.Ports = append(slice.Ports, registry.NamedPort{Name: port.Name, Number: target})
		}
		if p.ref.Source != ref.Source { // a slice names only the pods of its own source
			twin := p.ref
			twin.Source = ref.Source
			c.put(twin, p.Workload)
			if guess, guessed := c.ByPod[p.ref]; guessed {
				c.ByPod[twin] = guess
			}
		}
		c.put(registry.Ref{Source: ref.Source, Kind: registry.KindEndpointSlice, Namespace: ref.Namespace, Name: ref.Name + "." + strconv.Itoa(i)}, slice)
	}
	if len(service.Selector) > 0 && ref.Source == files.Name && len(service.Addresses) == 0 && service.Resolution != registry.ResolveNone {
		addressed, address := *service, c.newAddress()
		addressed.Addresses = []netip.Prefix{netip.PrefixFrom(address, address.BitLen())}
		c.put(ref, &addressed)
	}
}
