package review

import (
	"fmt"
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/config/serviceroute"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// reviewRoutes reports what a service's routes cannot do at a waypoint, and where they lead past another service's policies.
func (r reviewer) reviewRoutes(service *aggregate.Service, w *waypoint.Waypoint) {
	host, client := r.Host(r.ctx, service.Hostname), configstore.Client{Namespace: w.Name.Namespace}
	rule := waypoint.VirtualService(host, service, client.Namespace)
	for _, namespace := range serviceroute.Consumers(host) {
		own := serviceroute.OfConsumer(host, service, namespace, rule, serviceroute.AtCaller)
		if own != nil && len(own.HTTP) > 0 {
			r.warn(own.HTTP[0].Origin.Object, "spec.rules", service.Hostname,
				fmt.Sprintf("has no effect on ambient callers of port %d: past its policies, a waypoint lets no other namespace change a request or its destination", own.HTTP[0].Client.Port),
				"name that port in parentRefs and backendRefs and keep to timeouts, retries and response headers, or give the callers a sidecar")
		}
	}
	routes := serviceroute.For(host, service, "", rule)
	if routes == nil && rule != nil {
		routes = virtualservice.Routes(r.ctx, r.Store, rule, virtualservice.Mesh)
		if tested := virtualservice.Sources(routes); len(tested.Labels)+len(tested.Namespaces) > 0 {
			r.warn(rule.Ref, "spec", service.Hostname, "its matches with sourceLabels or sourceNamespace never hold at waypoint "+w.Name.String(), "match a header instead")
		}
	}
	if routes == nil {
		return
	}
	passed := r.guardsOf(w, service)
	for d := range routes.Destinations() {
		to := r.Registry.ResolveTarget(r.ctx, d.Host, aggregate.Client{Namespace: client.Namespace})
		if to == nil {
			continue
		}
		for _, reached := range r.boundBehind(to) {
			own := r.guardsOf(waypoint.ForService(r.ctx, r.Store, reached).Waypoint, reached)
			r.reportSkipped(reached, own, passed, "the routes of "+service.Hostname+" lead straight to its endpoints")
		}
	}
}

// boundBehind returns a service if it has a waypoint, and otherwise those that have one and share a pod with it.
func (r reviewer) boundBehind(service *aggregate.Service) (bound []*aggregate.Service) {
	if waypoint.ForService(r.ctx, r.Store, service).Usable() {
		return []*aggregate.Service{service}
	}
	for _, e := range r.Registry.Endpoints(r.ctx, service) {
		if e.Workload == nil {
			continue
		}
		for _, other := range r.servicesOf(e.Workload) {
			if waypoint.ForService(r.ctx, r.Store, other).Usable() && !slices.Contains(bound, other) {
				bound = append(bound, other)
			}
		}
	}
	return bound
}

// reviewCallersRules reports the VirtualServices that sidecars or gateways apply before a waypoint, as far as that changes their effect.
func (r reviewer) reviewCallersRules(bound map[string]*aggregate.Service) {
	for _, rule := range configstore.All[virtualservice.Spec](r.ctx, r.Store).All() {
		gateways := rule.Spec.GetGateways()
		if len(gateways) == 0 {
			gateways = []string{virtualservice.Mesh}
		}
		for _, gateway := range gateways {
			if !r.Registry.Selected(r.ctx, rule.Ref) || gateway == virtualservice.Mesh && !r.reviewHosts(rule, bound) {
				continue
			}
			for d := range virtualservice.Routes(r.ctx, r.Store, rule, gateway).Destinations() {
				if d.Subset != "" && bound[d.Host] != nil {
					r.warn(rule.Ref, "spec", d.Host, "the subset "+d.Subset+" has no effect at a sidecar or a gateway: the service's waypoint picks the endpoint",
						"choose the subset in the routes of that service itself")
				}
			}
		}
	}
}

// reviewHosts reports a rule's hosts whose waypoint does not apply it, and returns whether sidecars apply it for any host.
func (r reviewer) reviewHosts(rule *virtualservice.Object, bound map[string]*aggregate.Service) (atSidecars bool) {
	for _, host := range rule.Spec.GetHosts() {
		if service := bound[host]; service != nil {
			name := waypoint.ForService(r.ctx, r.Store, service).Name
			if waypoint.VirtualService(r.Host(r.ctx, host), service, name.Namespace) == rule {
				continue
			}
			r.warn(rule.Ref, "spec.hosts", host, "has no effect on ambient callers: waypoint "+name.String()+" does not apply this rule",
				"keep one rule for the host, in the service's or the waypoint's namespace, and export it to the waypoint's")
		}
		atSidecars = true
	}
	return atSidecars
}
