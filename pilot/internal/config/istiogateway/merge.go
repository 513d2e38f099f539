package istiogateway

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Selection is all about a pod that decides its servers. Replicas have equal ones, and it does not
// change when a Gateway comes whose selector another has already.
type Selection struct {
	labels intern.List[label] // those that its Gateways test
	ports  intern.List[servicePort]
}

type label struct{ key, value string }

type servicePort struct{ number, target uint16 }

// SelectionOf returns that of a gateway's workload.
func SelectionOf(c *incr.Ctx, s *configstore.Store, w *aggregate.Workload) Selection {
	var ports []servicePort
	for _, served := range s.Registry.ServedPorts(c, w) {
		ports = append(ports, servicePort{served.ServicePort, served.Number})
	}
	return Selection{testedLabels.Get(c, s, labelList(w.Labels)), intern.Of(ports)}
}

var testedLabels = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, labels intern.List[label]) intern.List[label] {
	tested := registry.Labels{}
	for _, o := range selecting(c, s, labels) {
		maps.Copy(tested, o.Spec.Selector)
	}
	return labelList(tested)
}, incr.Same)

func labelList(labels registry.Labels) intern.List[label] {
	var list []label
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		list = append(list, label{key, labels[key]})
	}
	return intern.Of(list)
}

// selecting returns the Gateways whose selector some labels meet, the oldest first.
func selecting(c *incr.Ctx, s *configstore.Store, list intern.List[label]) []*Object {
	labels := registry.Labels{}
	for l := range list.All() {
		labels[l.key] = l.value
	}
	var found []*Object
	for _, path := range append(configstore.MeshSelectors[Spec](c, s, labels), emptySelector) {
		found = append(found, configstore.ByKey[Spec](c, s, selectorKey(path))...)
	}
	slices.SortFunc(found, (*Object).CompareAge)
	return found
}

// target returns where the pod listens for a server's port: its Service's target port, or else the same.
func (s Selection) target(port uint16) uint16 {
	for p := range s.ports.All() {
		if p.number == port {
			return p.target
		}
	}
	return port
}

// A merger is the servers of all the Gateways of a selection.
type merger struct {
	servers []gateway.Bound
	losses  map[registry.Ref][]loss
}

// A loss is a server, or one host of it, that is not served.
type loss struct{ field, value, reason, remedy string }

// Servers returns those of a selection that no older one conflicts with. The caller must not modify the list.
func Servers(c *incr.Ctx, s *configstore.Store, of Selection) []gateway.Bound {
	return mergers.Get(c, s, of).servers
}

var mergers = configstore.NewMemo(merge, incr.Never)

// A socket is one listener of a pod, with what its servers have taken so far.
type socket struct {
	first gateway.Server
	hosts map[string]registry.Ref // of those that end TLS
}

func merge(c *incr.Ctx, s *configstore.Store, of Selection) merger {
	m, sockets := merger{losses: map[registry.Ref][]loss{}}, map[netip.AddrPort]*socket{}
	for _, o := range selecting(c, s, of.labels) {
		for _, server := range o.Spec.Servers {
			server.Owner = o.Ref
			target := of.target(server.Port)
			at := netip.AddrPortFrom(server.Bind, target)
			if sockets[at] == nil {
				sockets[at] = &socket{hosts: map[string]registry.Ref{}}
			}
			losses, served := sockets[at].add(&server, target)
			m.losses[o.Ref] = append(m.losses[o.Ref], losses...)
			if served {
				m.servers = append(m.servers, gateway.Bound{Server: server.Server, TargetPort: target})
			}
		}
	}
	return m
}

// add takes in a server, and strips it of the hosts that it loses.
func (s *socket) add(server *Server, target uint16) (losses []loss, served bool) {
	field, first := fmt.Sprintf("spec.servers[%d]", server.Index), s.first
	lose := func(reason string) ([]loss, bool) {
		return []loss{{field + ".port.number", fmt.Sprint(server.Port), "is not served: " + reason, "use another port"}}, false
	}
	switch {
	case gatewaystate.Reserved(target):
		return lose(fmt.Sprintf("the gateway's agent needs port %d itself", target))
	case first.Protocol == "":
		s.first = server.Server
	case first.Protocol.HasSNI() && server.Protocol.HasSNI():
	case first.Protocol != gateway.HTTP || server.Protocol != gateway.HTTP:
		return lose(fmt.Sprintf("the earlier server %q of %s has the pod's port %d for %s", first.Name, first.Owner, target, first.Protocol))
	}
	if !server.Protocol.Terminates() {
		return nil, true
	}
	var kept []string
	for host := range server.Hostnames.All() {
		if holder, taken := s.hosts[host]; taken {
			reason := fmt.Sprintf("is not served: an earlier server of %s ends TLS for it on the pod's port %d", holder, target)
			losses = append(losses, loss{field + ".hosts", host, reason, "keep the host in one server, and bind the VirtualServices to that Gateway"})
		} else {
			s.hosts[host], kept = server.Owner, append(kept, host)
		}
	}
	server.Hostnames = intern.Of(kept)
	server.Scopes = intern.Of(slices.DeleteFunc(server.Scopes.Slice(), func(scope gateway.Scope) bool {
		_, found := slices.BinarySearch(kept, scope.Hostname) // hostnames are sorted
		return !found
	}))
	return losses, len(kept) > 0
}
