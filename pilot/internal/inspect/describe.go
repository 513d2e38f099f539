package inspect

import (
	"cmp"
	"fmt"
	"net"
	"strconv"

	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Port is one port of a service.
type Port struct {
	Number    uint16   `json:"number"`
	Protocol  string   `json:"protocol"`
	Addresses []string `json:"addresses,omitempty"`
}

// An Endpoint is one address behind one backend. One that gets none of the client's traffic has no backend or transport.
type Endpoint struct {
	Port      uint16           `json:"port"` // the service's
	Backend   string           `json:"backend,omitempty"`
	Address   string           `json:"address"`
	Health    string           `json:"health"`
	Source    registry.Ref     `json:"source"`
	Workload  *registry.Ref    `json:"workload,omitempty"`
	Locality  string           `json:"locality,omitempty"`
	Transport served.Transport `json:"transport,omitempty"`
	MTLS      bool             `json:"mtls"`
	Refusal   string           `json:"refusal,omitempty"` // why the server cannot be reached by that transport
}

var healthNames = map[registry.Health]string{
	registry.Healthy: "ready", registry.Unhealthy: "not ready", registry.Draining: "draining", registry.Terminating: "terminating",
}

func portsOf(service *aggregate.Service) (ports []Port) {
	for _, port := range service.Ports {
		described := Port{Number: port.Number, Protocol: cmp.Or(string(port.Protocol), "detected")}
		for _, prefix := range port.Addresses {
			described.Addresses = append(described.Addresses, shown(aggregate.AddressText(prefix)))
		}
		for _, address := range port.Allocated {
			described.Addresses = append(described.Addresses, address.String())
		}
		ports = append(ports, described)
	}
	return ports
}

// describe names the objects behind what the client is served.
func (e *explainer) describe(t *traffic) {
	e.Routes = t.routes
	e.addRoutingRules(t)
	usable := map[string]int{}
	for _, name := range t.clusterNames() {
		if parsed, ok := cluster.ParseName(name); ok {
			if service := e.target(parsed.Hostname); service != nil {
				e.addDestinationRules(service)
				usable[name] = e.addEndpoints(service, parsed, t.clusters[name])
			}
		}
	}
	for _, r := range e.Routes {
		for i := range r.Backends {
			b := &r.Backends[i]
			b.Outcome, b.Fails = e.outcome(r, b.Cluster, t.clusters[b.Cluster], usable[b.Cluster])
		}
	}
	e.addServerRules(t.service)
	if t.service != nil {
		e.addUnusedEndpoints(t.service)
	}
	for i := range e.Endpoints {
		e.Endpoints[i].Address = shown(e.Endpoints[i].Address)
	}
}

func (e *explainer) target(hostname string) *aggregate.Service {
	return e.Registry.ResolveTarget(e.ctx, hostname, e.client)
}

func (e *explainer) outcome(r Route, name string, c *served.Cluster, usable int) (outcome string, fails bool) {
	switch {
	case name == cluster.BlackHole:
		return r.failure + ": the client is given nowhere to send it", true
	case c == nil:
		return r.missing + ": " + e.whyMissing(name, e.client), true
	case c.Discovery == served.OriginalDestination:
		return "to the address that the client dialled", false
	case len(c.Endpoints) == 0:
		return r.failure + ": it has no endpoint", true
	case c.Ready() == 0:
		return r.failure + ": no endpoint is ready", true
	case usable == 0:
		return r.failure + ": no ready endpoint accepts the client's transport", true
	case usable < c.Ready():
		return fmt.Sprintf("%d/%d endpoints ready, of which only %d accept the client's transport", c.Ready(), len(c.Endpoints), usable), false
	}
	return fmt.Sprintf("%d/%d endpoints ready", c.Ready(), len(c.Endpoints)), false
}

func (r reader) whyMissing(clusterName string, client aggregate.Client) string {
	name, ok := cluster.ParseName(clusterName)
	if !ok {
		return "the rule's backend is invalid"
	}
	switch service := r.Registry.ResolveTarget(r.ctx, name.Hostname, client); {
	case service == nil:
		return "the client sees no such host"
	case service.Port(name.Port) == nil:
		return "the host has no such port"
	}
	return "the client is served no such subset"
}

func addressOf(endpoint *aggregate.Endpoint) string {
	if endpoint.Port == 0 {
		return endpoint.Address
	}
	return net.JoinHostPort(endpoint.Address, strconv.Itoa(int(endpoint.Port)))
}

func describeEndpoint(endpoint *aggregate.Endpoint) Endpoint {
	described := Endpoint{
		Port: endpoint.ServicePort, Address: addressOf(endpoint), Health: healthNames[endpoint.Health],
		Source: *endpoint.Declarer, Locality: endpoint.Locality.String(),
	}
	if endpoint.Workload != nil {
		described.Workload = &endpoint.Workload.Ref
	}
	return described
}

// addEndpoints lists those of a cluster, which may be nil, and counts the ready ones that accept its transport.
func (e *explainer) addEndpoints(service *aggregate.Service, name cluster.Name, c *served.Cluster) (usable int) {
	if c == nil {
		return 0
	}
	members := map[string]served.Endpoint{}
	for _, member := range c.Endpoints {
		members[member.Address] = member
	}
	all := e.Registry.Endpoints(e.ctx, service)
	for i := range all {
		endpoint := &all[i]
		member, isMember := members[addressOf(endpoint)]
		if !isMember && c.Discovery == served.OriginalDestination {
			member, isMember = served.Endpoint{Transport: c.TransportTo(endpoint.Address)}, true
		}
		if !isMember || endpoint.ServicePort != name.Port {
			continue
		}
		described := describeEndpoint(endpoint)
		described.Backend, described.Transport, described.MTLS = backendName(name.String()), member.Transport, member.Transport.OfMesh()
		if described.Refusal = e.refusal(endpoint, member.Transport); described.Refusal == "" && member.Ready {
			usable++
		}
		e.Endpoints, e.servers = append(e.Endpoints, described), append(e.servers, endpoint)
	}
	return usable
}

// refusal says why a workload cannot be reached by a transport. Nothing is known of an endpoint that is only an address.
func (e *explainer) refusal(endpoint *aggregate.Endpoint, transport served.Transport) string {
	if endpoint.Workload == nil {
		return ""
	}
	server := proxyOf(endpoint.Workload.Workload, endpoint.Labels)
	switch mode := peerauthn.In(e.ctx, e.Store, endpoint.Workload.Ref.Namespace).For(endpoint.Labels).On(endpoint.Port); {
	case server != "" && mode == peerauthn.Strict && !transport.OfMesh():
		return "the server demands mutual TLS"
	case server == "" && transport == served.MTLS && endpoint.Workload.IsPod():
		return "the server has no sidecar"
	case server == proxy.Sidecar && transport == served.MTLS && mode == peerauthn.Disable:
		return "the server has mutual TLS disabled"
	}
	return ""
}

func (e *explainer) addUnusedEndpoints(service *aggregate.Service) {
	type key struct {
		port    uint16
		address string
	}
	used := map[key]bool{}
	for _, endpoint := range e.Endpoints {
		used[key{endpoint.Port, endpoint.Address}] = true
	}
	for _, endpoint := range e.Registry.Endpoints(e.ctx, service) {
		if !used[key{endpoint.ServicePort, addressOf(&endpoint)}] {
			e.Endpoints = append(e.Endpoints, describeEndpoint(&endpoint))
		}
	}
}
