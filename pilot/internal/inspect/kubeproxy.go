package inspect

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// These do what the cluster's DNS and kube-proxy do with a Service.

// lookUp gives a leg the address of an endpoint that a proxy has by name, if that is the name of a Service.
func (f *follower) lookUp(endpoint string, by *peer, l *leg) error {
	host, port, _ := net.SplitHostPort(endpoint)
	if l.Address.IsValid() || host == "" {
		return nil
	}
	holder := f.Registry.NameHolder(f.ctx, strings.TrimSuffix(host, "."), by.Ref.Namespace)
	if holder == nil {
		return nil
	}
	i := slices.IndexFunc(holder.Addresses, func(p netip.Prefix) bool { return by.node.Families().Has(p.Addr()) })
	if i < 0 {
		return fmt.Errorf("it goes to %s, which has no ClusterIP: explain a request to that name", holder.Ref)
	}
	number, _ := strconv.ParseUint(port, 10, 16)
	l.Address, l.Port = holder.Addresses[i].Addr(), uint16(number)
	return nil
}

// kubeProxy shares a connection among a Service's ready pods.
func (f *follower) kubeProxy(holder *aggregate.Definition, s served.Stream) (exits []served.Exit) {
	name := cluster.Name{Port: s.Port, Hostname: holder.Hostnames[0]}.String()
	none, node := "the Service has no ready endpoint on that port", ""
	if holder.NodeLocal {
		caller := f.at(s.Source)
		if caller == nil || caller.Node == "" {
			end := &served.End{Verdict: served.Unknown, Reason: "the Service keeps its traffic on the caller's node, which is not known"}
			return []served.Exit{{Percent: 100, Cluster: name, End: end}}
		}
		none, node = none+" on the caller's node", caller.Node
	}
	if service := f.serviceOf(holder); service != nil {
		for _, e := range f.Registry.Endpoints(f.ctx, service) {
			if node != "" && e.Node != node {
				continue
			}
			if e.ServicePort == s.Port && e.Health == registry.Healthy && e.Declarer.Kind == registry.KindEndpointSlice && e.Declarer.Source == holder.Ref.Source {
				next := s
				next.Address, _ = netip.ParseAddr(e.Address) // a slice has only IP addresses
				next.Port = e.Port
				exits = append(exits, served.Exit{Cluster: name, Endpoint: addressOf(&e), Transport: served.Plaintext, Next: &next})
			}
		}
	}
	if len(exits) == 0 {
		exits = []served.Exit{{Cluster: name, End: s.Closed(served.Fails, none)}}
	}
	for i := range exits {
		exits[i].Percent = 100 / float64(len(exits))
	}
	return exits
}

// serviceOf returns a Kubernetes Service as DNS and kube-proxy have it, which know nothing of exports, or nil.
func (r reader) serviceOf(holder *aggregate.Definition) *aggregate.Service {
	return r.Registry.ResolveTarget(r.ctx, holder.Hostnames[0], aggregate.Client{Namespace: holder.Exported().Audience(holder.Ref.Namespace)})
}
