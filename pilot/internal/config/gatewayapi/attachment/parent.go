// Package attachment joins the Gateway API's objects: Gateways to their classes, ListenerSets to
// Gateways, and routes to listeners. Both a gateway's config and the objects' status follow from it.
//
// A route reads its [Parent], and the parent never reads its routes. So a new route costs the same
// however many there are.
package attachment

import (
	"cmp"
	"reflect"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

// A Parent is a Gateway or a ListenerSet that Fairway answers for, with its references followed.
type Parent struct {
	Ref        registry.Ref
	Gateway    gatewaystate.Object // itself, or the ListenerSet's
	Controller gatewayv1.GatewayController
	Listeners  []Listener
	// Fault says why none of its listeners is served, whatever their own state.
	Fault *gatewayapi.Fault
}

// A Listener is one of a parent's. Its Fault includes conflicts with other objects' listeners.
type Listener struct {
	gatewayapi.Listener
	Keys gatewayapi.Credentials

	Clients gateway.ClientValidation
	CAs     gatewayapi.Credentials
}

// Terminates reports whether the listener ends TLS.
func (l Listener) Terminates() bool { return l.Family() == gatewayv1.TLSProtocolType && !l.Passthrough }

// Refusal returns why the listener is not accepted, or nil.
func (l Listener) Refusal() *gatewayapi.Fault {
	if l.Fault == nil && len(l.CAs.Faults) > 0 && len(l.CAs.Usable) == 0 {
		return &gatewayapi.Fault{Code: string(gatewayv1.ListenerReasonNoValidCACertificate), Problem: l.CAs.Faults[0].Problem}
	}
	return l.Fault
}

// Unserved returns why the listener serves nothing, or nil. One good certificate and CA suffice.
func (l Listener) Unserved() *gatewayapi.Fault {
	return gatewayapi.Worst(l.Refusal(), l.Keys.Lack(), l.CAs.Lack())
}

// Unserved returns why none of the parent's listeners serves anything, or nil.
func (p *Parent) Unserved() *gatewayapi.Fault {
	if p.Fault != nil {
		return p.Fault
	}
	var pending *gatewayapi.Fault
	for _, l := range p.Listeners {
		switch fault := l.Unserved(); {
		case fault == nil:
			return nil
		case fault.Pending():
			pending = fault
		}
	}
	return cmp.Or(pending, listenersNotValid(p.Listeners[0].Unserved()))
}

func listenersNotValid(cause *gatewayapi.Fault) *gatewayapi.Fault {
	return &gatewayapi.Fault{Code: string(gatewayv1.GatewayReasonListenersNotValid), Problem: cause.Problem}
}

// ParentOf returns a Gateway or a ListenerSet, or nil if there is none that Fairway answers for.
func ParentOf(c *incr.Ctx, s *configstore.Store, name gatewaystate.Object) *Parent {
	switch name.Kind {
	case gatewaystate.KindGateway:
		return gateways.Get(c, s, name)
	case gatewaystate.KindListenerSet:
		return listenerSets.Get(c, s, name)
	}
	return nil
}

func sameParent(a, b *Parent) bool { return reflect.DeepEqual(a, b) }

var gateways = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, name gatewaystate.Object) *Parent {
	gateway := gatewayapi.Named[*gatewayapi.Gateway](c, s, name.Namespace, name.Name)
	if gateway == nil {
		return nil
	}
	class := gatewayapi.ClassOf(c, s, gateway)
	if class == nil || !s.Gateways.Serves(c, class.Controller) {
		return nil
	}
	p := &Parent{Ref: gateway.Ref, Gateway: name, Controller: class.Controller, Fault: gateway.Spec.Fault}
	for _, l := range gateway.Spec.Listeners {
		p.Listeners = append(p.Listeners, resolve(c, s, gateway, name, l))
	}
	if class.Fault != nil {
		p.Fault = gatewayapi.NewFault(class.Fault.Code, "spec.gatewayClassName", gateway.Spec.Class, "the class is not accepted", "mend the GatewayClass")
	}
	// Credentials do not count here: a Gateway must not lose its address for a deleted Secret.
	if p.Fault == nil && !slices.ContainsFunc(p.Listeners, func(l Listener) bool { return l.Fault == nil }) {
		p.Fault = listenersNotValid(p.Listeners[0].Fault)
	}
	return p
}, sameParent)

// resolve follows the references of a listener of the Gateway itself, or of one of its ListenerSets.
func resolve(c *incr.Ctx, s *configstore.Store, host *gatewayapi.GatewayObject, owner gatewaystate.Object, written gatewayapi.Listener) Listener {
	l := Listener{Listener: written}
	if !l.Terminates() {
		return l
	}
	l.Keys = gatewayapi.ServerCertificate.Resolve(c, s, owner, l.Certificates...)
	validation := host.Spec.ValidationOn(l.Port)
	switch {
	case validation != nil && l.IstioMode != "":
		// Otherwise a ListenerSet could trust other clients than its Gateway does.
		l.Fault = cmp.Or(l.Fault, gatewayapi.NewFault(gatewayv1.ListenerReasonUnsupportedValue, l.Field+".tls.options."+gatewayapi.IstioModeOption,
			l.IstioMode, "the Gateway's spec.tls.frontend already validates the clients of this port", "keep one of the two"))
	case validation != nil:
		l.Clients, l.CAs = gateway.RequireValid, gatewayapi.ClientCA.Resolve(c, s, gatewayapi.ObjectOf(host.Ref), validation.CAs...)
		if validation.InsecureFallback {
			l.Clients = gateway.InsecureFallback
		}
	case l.IstioMode != "":
		l.Clients, l.CAs = gateway.RequireValid, gatewayapi.ClientCA.Resolve(c, s, owner, l.Certificates...)
		if l.IstioMode == gatewayapi.OptionalMutual {
			l.Clients = gateway.ValidIfPresented
		}
	}
	return l
}

// ClientCertificate resolves the certificate that a Gateway presents to backends.
func ClientCertificate(c *incr.Ctx, s *configstore.Store, gateway *gatewayapi.GatewayObject) gatewayapi.Credentials {
	if gateway.Spec.ClientCertificate == nil {
		return gatewayapi.Credentials{}
	}
	return gatewayapi.ClientCertificate.Resolve(c, s, gatewayapi.ObjectOf(gateway.Ref), *gateway.Spec.ClientCertificate)
}
