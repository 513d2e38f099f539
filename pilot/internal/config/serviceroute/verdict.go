package serviceroute

import (
	"fmt"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// conflicted is the reason of a route that loses to another object.
const conflicted = "Conflicted"

// Verdict says why a valid route does not apply to a Service that it names, or else where it does not apply in full.
func Verdict(c *incr.Ctx, s *configstore.Store, route *gatewayapi.RouteObject, parent gatewayapi.ParentRef) (refusal *gatewayapi.Fault, unserved []*gatewayapi.Fault) {
	fault := func(code gatewayv1.RouteConditionReason, reason, remedy string) *gatewayapi.Fault {
		return gatewayapi.NewFault(code, parent.Field, parent.String(), reason, remedy).As(registry.Warning)
	}
	service := s.Registry.Resolve(c, parent.Hostname, aggregate.Client{Namespace: route.Namespace})
	switch {
	case service == nil || !service.Owner.Kubernetes():
		return fault(gatewayv1.RouteReasonNoMatchingParent, "namespace "+route.Namespace+" sees no such Service", "correct the name or the namespace"), nil
	case !canBeParent(service):
		return fault(gatewayv1.RouteReasonUnsupportedValue, "an ExternalName Service cannot have routes", "name the Service that it stands for"), nil
	}
	ports := portsOf(service, parent, route.Spec.Kind)
	if len(ports) == 0 {
		return fault(gatewayv1.RouteReasonNoMatchingParent, "the Service has no such port that carries the traffic of this kind of route",
			"correct port and sectionName, or declare the port's protocol with appProtocol"), nil
	}

	key, host := planKey{service: service}, s.Host(c, parent.Hostname)
	if parent.Namespace != route.Namespace {
		key.consumer = route.Namespace
	}
	const keepOne = "keep the Service's routes in one of the two"
	if rival := virtualservice.For(host, configstore.Client{Namespace: key.consumer}); virtualservice.Names(rival, parent.Hostname) {
		return fault(conflicted, "has no effect: "+rival.Ref.String()+" routes the same Service", keepOne), nil
	}
	if rival := virtualservice.For(host, configstore.Client{Namespace: route.Namespace}); virtualservice.Names(rival, parent.Hostname) {
		unserved = append(unserved, fault(conflicted, "has no effect in its own namespace, where "+rival.Ref.String()+" routes the same Service", keepOne))
	}

	losses, lost := plans.Get(c, s, key).losses, 0
	for _, port := range ports {
		switch loss, found := losses[attachment{route.Ref, port}]; {
		case !found:
		case loss.overLimit:
			unserved = append(unserved, gatewayapi.NewFault(gatewayv1.RouteReasonUnsupportedValue, loss.field, "",
				fmt.Sprintf("is left out on port %d of %s, like every less specific rule: the Service's routes pass the limit of an estimated %d bytes",
					port, parent.Object, s.Config.Limits.RouteBytes),
				"write fewer or smaller routes, or have the mesh's operator raise --"+meshconfig.RouteBytesFlag).As(registry.Unsupported))
		case loss.field == "":
			lost++
			unserved = append(unserved, fault(conflicted, fmt.Sprintf("has no effect on port %d, where %s is of a kind that goes first", port, loss.winner),
				"give each route its own port in parentRefs"))
		default:
			unserved = append(unserved, gatewayapi.NewFault(conflicted, loss.field, "",
				fmt.Sprintf("loses traffic on port %d of %s to %s, which matches the same and goes first", port, parent.Object, loss.winner),
				"change the match of one of the two").As(registry.Warning))
		}
	}
	if lost == len(ports) {
		return unserved[len(unserved)-1], nil
	}
	return nil, unserved
}

func portsOf(service *aggregate.Service, parent gatewayapi.ParentRef, kind string) (numbers []uint16) {
	for _, port := range service.Ports {
		if selects(parent, port.Port) && carries(port.Port, kind) {
			numbers = append(numbers, port.Number)
		}
	}
	return numbers
}
