// Package gatewayapi has the kinds of the Kubernetes Gateway API, and resolves their references to
// backends and credentials. Package attachment joins them to each other, and package status reports on them.
//
// An object from a file has not been through its CRD, so the CRD's defaults and checks are applied
// here. An invalid object is still stored, since its status must say what is wrong with it.
package gatewayapi

import (
	"reflect"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

// Group is the API group of every kind here.
const Group = gatewayv1.GroupName

// GatewayRefKind is the Kind of a Gateway's ref, which sets it apart from Istio's Gateway.
const GatewayRefKind = gatewaystate.KindGateway + "." + Group

type (
	// ClassObject is a stored GatewayClass.
	ClassObject = configstore.Object[*Class]
	// GatewayObject is a stored Gateway.
	GatewayObject = configstore.Object[*Gateway]
	// ListenerSetObject is a stored ListenerSet.
	ListenerSetObject = configstore.Object[*ListenerSet]
	// RouteObject is a stored route of any kind.
	RouteObject = configstore.Object[*Route]
	// PolicyObject is a stored BackendTLSPolicy.
	PolicyObject = configstore.Object[*BackendTLSPolicy]
)

// Checks report the problems that show only beside other objects.
type Checks struct {
	Class       func(*configstore.Checker, *ClassObject)
	Gateway     func(*configstore.Checker, *GatewayObject)
	ListenerSet func(*configstore.Checker, *ListenerSetObject)
	Route       func(*configstore.Checker, *RouteObject)
	Policy      func(*configstore.Checker, *PolicyObject)
}

// Kinds returns the kinds, for a cluster with a DNS domain. The previews are for objects that are not yet stored.
func Kinds(domain string, checks, previews Checks) []kinds.Kind {
	class := resource(gatewaystate.KindGatewayClass, "gatewayclasses", "v1beta1")
	class.ClusterScoped = true
	gateway := resource(gatewaystate.KindGateway, "gateways", "v1beta1")
	gateway.Qualified = true
	policy := resource(gatewaystate.KindBackendTLSPolicy, "backendtlspolicies", "v1alpha3")
	policy.FailsClosed = true
	routeKind := configstore.Kind[*Route]{Keys: routeKeys, Hosts: routeHosts, Check: checks.Route, Preview: previews.Route}
	return []kinds.Kind{
		reader(domain, class, newClass, configstore.Kind[*Class]{Keys: nameKeys[*Class], Check: checks.Class, Preview: previews.Class}),
		reader(domain, gateway, newGateway, configstore.Kind[*Gateway]{Keys: gatewayKeys, Check: checks.Gateway, Preview: previews.Gateway}),
		reader(domain, resource(gatewaystate.KindListenerSet, "listenersets"), newListenerSet,
			configstore.Kind[*ListenerSet]{Keys: listenerSetKeys, Check: checks.ListenerSet, Preview: previews.ListenerSet}),
		reader(domain, resource(gatewaystate.KindHTTPRoute, "httproutes", "v1beta1"), newHTTPRoute, routeKind),
		reader(domain, resource(gatewaystate.KindGRPCRoute, "grpcroutes"), newGRPCRoute, routeKind),
		reader(domain, resource(gatewaystate.KindTLSRoute, "tlsroutes", "v1alpha3", "v1alpha2"), newTLSRoute, routeKind),
		reader(domain, resource(gatewaystate.KindTCPRoute, "tcproutes", "v1alpha2"), newTCPRoute, routeKind),
		reader(domain, resource(gatewaystate.KindUDPRoute, "udproutes", "v1alpha2"), newUDPRoute, routeKind),
		reader(domain, resource("ReferenceGrant", "referencegrants", "v1beta1"), newGrant, configstore.Kind[*grant]{Keys: grantKeys, Check: checkGrant, Preview: checkGrant}),
		reader(domain, policy, newPolicy, configstore.Kind[*BackendTLSPolicy]{Keys: policyKeys, Check: checks.Policy, Preview: previews.Policy}),
	}
}

// resource returns a kind whose faulty objects are admitted: the API wants them told so in their status.
func resource(name, plural string, olderVersions ...string) kinds.Kind {
	return kinds.Kind{Group: Group, Name: name, Plural: plural, Versions: append([]string{"v1"}, olderVersions...), AlwaysAdmitted: true}
}

// reader completes a kind whose spec is written as a W, and stored as an S.
func reader[W any, S reviewed](domain string, resource kinds.Kind, convert func(validate.Field, *W) S, kind configstore.Kind[S]) kinds.Kind {
	kind.Resource = kinds.WithTypes[W, kinds.NoStatus](resource, nil)
	kind.Equal = func(a, b S) bool { return reflect.DeepEqual(a, b) }
	kind.Validate = func(f validate.Field) (S, bool) {
		spec := convert(f, kinds.SpecOf[W](f.Object))
		spec.review().conclude(f)
		return spec, true
	}
	read := kind.Reader(domain)
	store := read.Convert
	read.Convert = func(o kinds.Object) (registry.Value, []registry.Problem) {
		value, _ := store(o)
		if review := value.(*configstore.Object[S]).Spec.review(); !review.Withheld {
			return value, review.Problems
		}
		return value, nil
	}
	return read
}

func nameKey(namespace, name string) configstore.Key {
	return configstore.Key{Index: "name", Namespace: namespace, Name: name}
}

func nameKeys[S any](o *configstore.Object[S]) []configstore.Key {
	return []configstore.Key{nameKey(o.Namespace, o.Name)}
}

// Named returns a GatewayClass, Gateway or ListenerSet, or nil. The cluster's outranks a file's.
func Named[S *Class | *Gateway | *ListenerSet](c *incr.Ctx, s *configstore.Store, namespace, name string) (found *configstore.Object[S]) {
	for _, o := range configstore.ByKey[S](c, s, nameKey(namespace, name)) {
		if found == nil || InFile(found.Ref) {
			found = o
		}
	}
	return found
}

// InFile reports whether an object comes from a file, and so has no status.
func InFile(ref registry.Ref) bool { return ref.Source == files.Name }

// ObjectOf returns the name by which other objects refer to one.
func ObjectOf(ref registry.Ref) gatewaystate.Object {
	object := gatewaystate.Object{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
	if ref.Kind == GatewayRefKind {
		object.Kind = gatewaystate.KindGateway
	}
	return object
}

// valueOr returns the value of an optional field.
func valueOr[T ~string](field *T, fallback string) string {
	if field == nil {
		return fallback
	}
	return string(*field)
}
