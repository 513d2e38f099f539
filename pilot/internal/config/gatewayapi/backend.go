package gatewayapi

import (
	"fmt"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel/gatewayrules"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// kindHostname is Istio's kind of backend for any host of the registry.
const kindHostname = "Hostname"

// CodeBackendTLS is the fault of a backend that is found, but whose BackendTLSPolicy cannot be honoured.
const CodeBackendTLS = "InvalidBackendTLSPolicy"

// backendOf returns the Service or the Hostname that a reference names, or else the zero Object.
func backendOf(route *RouteObject, ref gatewayrules.BackendRef) gatewaystate.Object {
	switch group, kind := valueOr(ref.Group, ""), valueOr(ref.Kind, registry.KindService); {
	case isCore(group) && kind == registry.KindService:
		return gatewaystate.Object{Kind: kind, Namespace: valueOr(ref.Namespace, route.Namespace), Name: string(ref.Name)}
	case group == configstore.NetworkingGroup && kind == kindHostname:
		return gatewaystate.Object{Kind: kind, Name: strings.ToLower(strings.TrimSuffix(string(ref.Name), "."))}
	}
	return gatewaystate.Object{}
}

func backendKey(route *RouteObject, ref gatewayrules.BackendRef) configstore.Key {
	backend := backendOf(route, ref)
	return BackendKey(backend.Namespace, backend.Name)
}

// BackendKey finds the routes that name a Service or, without a namespace, a Hostname.
func BackendKey(namespace, name string) configstore.Key {
	return configstore.Key{Index: "backend", Namespace: namespace, Name: name}
}

// backendHost returns the hostname that a reference names, or false if its kind is unknown.
func backendHost(s *configstore.Store, route *RouteObject, ref gatewayrules.BackendRef) (hostname string, known bool) {
	backend := backendOf(route, ref)
	if backend.Kind == registry.KindService {
		return s.Registry.ServiceHostname(backend.Name, backend.Namespace), true
	}
	return backend.Name, backend.Kind == kindHostname
}

// A Resolver finds the backends of one route in the merged registry.
type Resolver struct {
	Ctx    *incr.Ctx
	Store  *configstore.Store
	Route  *RouteObject
	Client string // the namespace of the proxy
	// Mesh is set for a Service's route. Its clients could call any backend themselves, so it needs
	// no ReferenceGrant. Nor does a BackendTLSPolicy apply to them.
	Mesh bool
}

// Routes returns the route's rules with their backends.
func (r Resolver) Routes() *routemodel.Routes {
	return r.Route.Spec.Rules.Bind(r.Route.Ref, r.Route.Created, func(ref gatewayrules.BackendRef) (routemodel.Destination, bool) {
		destination, fault := r.Backend(ref)
		return destination, fault == nil
	})
}

// Backend returns where a reference leads, or why it must get no traffic.
func (r Resolver) Backend(ref gatewayrules.BackendRef) (routemodel.Destination, *Fault) {
	host, known := backendHost(r.Store, r.Route, ref)
	if !known {
		return routemodel.Destination{}, NewFault(gatewayv1.RouteReasonInvalidKind, ref.Field,
			groupKind(valueOr(ref.Group, ""), valueOr(ref.Kind, registry.KindService)), "not a kind of backend",
			"name a Service, or with kind Hostname and group "+configstore.NetworkingGroup+" any host of the mesh")
	}
	if named := backendOf(r.Route, ref); named.Kind == registry.KindService {
		if fault := r.refuse(named, ref); fault != nil {
			return routemodel.Destination{}, fault
		}
	}
	port, fault := r.reach(host, ref)
	if fault != nil {
		return routemodel.Destination{}, fault
	}
	return routemodel.Destination{Host: host, Port: port}, nil
}

func (r Resolver) refuse(service gatewaystate.Object, ref gatewayrules.BackendRef) *Fault {
	if r.Mesh {
		return nil
	}
	return refusal(r.Ctx, r.Store, ObjectOf(r.Route.Ref), service, ref.Field)
}

// reach checks the service behind a host, and returns its port.
func (r Resolver) reach(host string, ref gatewayrules.BackendRef) (uint16, *Fault) {
	service := r.Store.Registry.ResolveTarget(r.Ctx, host, aggregate.Client{Namespace: r.Client})
	if service == nil {
		return 0, NewFault(gatewayv1.RouteReasonBackendNotFound, ref.Field, host, "no service that namespace "+r.Client+" can see has this name",
			"correct the name, or add a Service or ServiceEntry for it").As(registry.Warning)
	}
	// A Hostname or an ExternalName Service must be no way around a grant.
	if service.Owner.Kubernetes() {
		if fault := r.refuse(ObjectOf(service.Owner.Ref), ref); fault != nil {
			return 0, fault
		}
	}
	port := uint16(ptr.Deref(ref.Port, 0))
	if port == 0 && len(service.Ports) == 1 {
		port = service.Ports[0].Number
	}
	if service.Port(port) == nil {
		return 0, NewFault(gatewayv1.RouteReasonBackendNotFound, ref.Field+".port", fmt.Sprint(port), service.Hostname+" has no such TCP port",
			"name one of the service's ports").As(registry.Warning)
	}
	if r.Mesh {
		return port, nil
	}
	return port, r.checkTLS(host, service, port, ref)
}

func (r Resolver) checkTLS(host string, service *aggregate.Service, port uint16, ref gatewayrules.BackendRef) *Fault {
	tls := BackendTLSFor(r.Ctx, r.Store, service, port)
	if tls == nil && service.Hostname != host {
		// Clusters are those of the alias's target, which would be sent plaintext.
		alias := r.Store.Registry.Resolve(r.Ctx, host, aggregate.Client{Namespace: r.Client})
		if alias != nil && BackendTLSFor(r.Ctx, r.Store, alias, port) != nil {
			return NewFault(CodeBackendTLS, ref.Field, host, "gets no traffic: a BackendTLSPolicy cannot apply to an ExternalName Service",
				"target the Service or ServiceEntry of "+service.Hostname)
		}
	}
	// While a CA is being fetched its cluster warms, and the one before it goes on serving.
	if tls == nil || tls.Fault == nil || tls.Fault.Pending() {
		return nil
	}
	return NewFault(CodeBackendTLS, ref.Field, host, "gets no traffic: "+tls.Policy.String()+" is not accepted", "mend the policy").As(tls.Fault.Severity)
}
