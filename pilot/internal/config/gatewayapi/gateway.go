package gatewayapi

import (
	"cmp"
	"fmt"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

// A Class is what a GatewayClass says.
type Class struct {
	Controller gatewayv1.GatewayController
	Review
}

func newClass(f validate.Field, spec *gatewayv1.GatewayClassSpec) *Class {
	class := &Class{Controller: spec.ControllerName}
	required(f.At("controllerName"), spec.ControllerName, "write "+string(gatewaystate.FairwayController))
	if spec.ParametersRef != nil {
		class.refuseParameters(f.At("parametersRef"), spec.ParametersRef.Name)
	}
	return class
}

func (r *Review) refuseParameters(f validate.Field, name string) {
	r.Fault = confine(r, f, gatewayv1.GatewayReasonInvalidParameters, func() {
		f.Unsupported(name, "the object is not accepted", "remove it")
	})
}

// A Gateway is what a Gateway says.
type Gateway struct {
	Class        string
	Account      string // of its pods
	Service      string // the name of that in front of them, if it is a waypoint
	Listeners    []Listener
	ListenerSets Namespaces // from which they may attach

	// PodLabels and ProxyConfig, which is the annotation's text, are what it passes on to its pods.
	PodLabels   registry.Labels
	ProxyConfig string

	// ClientCertificate is presented to backends. It may be nil.
	ClientCertificate *CredentialRef
	// Validations are those of clients' certificates by port, and under 0 that of every other port.
	// A port that validates none holds nil.
	Validations map[uint16]*Validation
	Review
}

// A Validation says how an HTTPS listener checks its clients' certificates.
type Validation struct {
	CAs              []CredentialRef
	InsecureFallback bool
}

// ValidationOn returns that of a port's HTTPS listeners, or nil.
func (g *Gateway) ValidationOn(port uint16) *Validation {
	if validation, found := g.Validations[port]; found {
		return validation
	}
	return g.Validations[0]
}

func newGateway(f validate.Field, spec *gatewayv1.GatewaySpec) *Gateway {
	g := &Gateway{Class: required(f.At("gatewayClassName"), spec.GatewayClassName, "write "+gatewaystate.FairwayClass)}
	g.Account = gatewaystate.Account(f.Meta.Name, g.Class, f.Meta.Annotations)
	infrastructure := ptr.Deref(spec.Infrastructure, gatewayv1.GatewayInfrastructure{})
	g.PodLabels = gatewaystate.PassedOn(infrastructure.Labels, f.Meta.Labels)
	g.ProxyConfig = gatewaystate.PassedOn(infrastructure.Annotations, f.Meta.Annotations)[capture.ProxyConfigAnnotation]
	if g.IsWaypoint() {
		g.readWaypoint(f, spec)
	} else {
		g.Listeners = g.listeners(f.At("listeners"), spec.Listeners, (*Listener).read)
	}
	markConflicts(g.Listeners, func(_, _ Listener) bool { return true })
	allowed := ptr.Deref(ptr.Deref(spec.AllowedListeners, gatewayv1.AllowedListeners{}).Namespaces, gatewayv1.ListenerNamespaces{})
	g.ListenerSets = newNamespaces(f.At("allowedListeners.namespaces"), ptr.Deref(allowed.From, gatewayv1.NamespacesFromNone), allowed.Selector)
	if g.IsWaypoint() {
		g.ListenerSets = Namespaces{}
	} else if spec.TLS != nil {
		g.readTLS(f.At("tls"), spec.TLS)
	}
	if spec.Infrastructure != nil && spec.Infrastructure.ParametersRef != nil {
		g.refuseParameters(f.At("infrastructure.parametersRef"), spec.Infrastructure.ParametersRef.Name)
	}
	for i, address := range spec.Addresses {
		at := f.At("addresses").Item(i)
		g.Fault = cmp.Or(g.Fault, confine(&g.Review, at, gatewayv1.GatewayReasonUnsupportedAddress, func() { checkAddress(at, address) }))
	}
	f.At("defaultScope").Ignored(spec.DefaultScope == gatewayv1.GatewayDefaultScopeAll)
	return g
}

func checkAddress(f validate.Field, address gatewayv1.GatewaySpecAddress) {
	_, isIP := validate.ParseIP(address.Value)
	switch kind := ptr.Deref(address.Type, gatewayv1.IPAddressType); {
	case kind != gatewayv1.IPAddressType:
		f.At("type").Unsupported(string(kind), "the Gateway is not accepted", "use IPAddress")
	case address.Value != "" && !isIP:
		f.At("value").Invalid(address.Value, "not an IP address", "write one such as 192.0.2.1")
	}
}

func (g *Gateway) readTLS(f validate.Field, tls *gatewayv1.GatewayTLSConfig) {
	if tls.Backend != nil && tls.Backend.ClientCertificateRef != nil {
		g.ClientCertificate = new(secretRef(f, "spec.tls.backend.clientCertificateRef", *tls.Backend.ClientCertificateRef))
	}
	if tls.Frontend == nil {
		return
	}
	g.Validations = map[uint16]*Validation{0: newValidation(f, "frontend.default.validation", tls.Frontend.Default.Validation)}
	for i, perPort := range tls.Frontend.PerPort {
		at := fmt.Sprintf("frontend.perPort[%d]", i)
		number := port(f.At(at+".port"), perPort.Port)
		if _, taken := g.Validations[number]; taken && number != 0 {
			f.At(at + ".port").Repeats(fmt.Sprint(number))
		}
		g.Validations[number] = newValidation(f, at+".tls.validation", perPort.TLS.Validation)
	}
}

// newValidation reads the validation at a path below spec.tls.
func newValidation(tls validate.Field, path string, written *gatewayv1.FrontendTLSValidation) *Validation {
	if written == nil {
		return nil
	}
	f := tls.At(path)
	mode := validate.OneOf(f.At("mode"), cmp.Or(written.Mode, gatewayv1.AllowValidOnly), gatewayv1.AllowValidOnly, gatewayv1.AllowInsecureFallback)
	validation := &Validation{InsecureFallback: mode == gatewayv1.AllowInsecureFallback}
	items(f.At("caCertificateRefs"), len(written.CACertificateRefs), 16)
	for i, ref := range written.CACertificateRefs {
		validation.CAs = append(validation.CAs, caRef(f, fmt.Sprintf("spec.tls.%s.caCertificateRefs[%d]", path, i), ref))
	}
	return validation
}

func labelKey(namespace, value string) configstore.Key {
	return configstore.Key{Index: "label", Namespace: namespace, Name: value}
}

func gatewayKeys(o *GatewayObject) []configstore.Key {
	keys := append(nameKeys(o), labelKey(o.Namespace, gatewaystate.LabelValue(o.Name)))
	if o.Spec.IsWaypoint() {
		keys = append(keys, WaypointsKey)
	}
	return keys
}

// GatewayLabelled returns the Gateway whose pods have a value of [gatewaystate.NameLabel], or nil.
func GatewayLabelled(c *incr.Ctx, s *configstore.Store, namespace, value string) *GatewayObject {
	found := configstore.ByKey[*Gateway](c, s, labelKey(namespace, value))
	if len(found) == 0 {
		return nil
	}
	return Named[*Gateway](c, s, namespace, found[0].Name)
}

// ClassOf returns a Gateway's class, or nil. In a file, Fairway's own classes need no object.
func ClassOf(c *incr.Ctx, s *configstore.Store, gateway *GatewayObject) *Class {
	if class := Named[*Class](c, s, "", gateway.Spec.Class); class != nil {
		return class.Spec
	}
	if InFile(gateway.Ref) && gatewaystate.Classes[gateway.Spec.Class] != "" {
		return &Class{Controller: gatewaystate.FairwayController}
	}
	return nil
}
