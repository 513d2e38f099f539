package gatewayapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

// A Listener is one of a Gateway's or a ListenerSet's.
type Listener struct {
	Field        string
	Name         string
	Port         uint16
	Protocol     gatewayv1.ProtocolType
	Passthrough  bool
	Hostname     string // [gateway.AnyHost] if none is written
	Certificates []CredentialRef
	// IstioMode is the value of Istio's option for client certificates, or empty.
	IstioMode string

	Kinds      []string // of the routes that may attach
	Namespaces Namespaces

	Fault      *Fault // why it is not accepted, whatever other objects say
	KindsFault *Fault // a kind of route that it allows, but cannot serve
}

var routeKinds = map[gatewayv1.ProtocolType][]string{
	gatewayv1.HTTPProtocolType:  {gatewaystate.KindHTTPRoute, gatewaystate.KindGRPCRoute},
	gatewayv1.HTTPSProtocolType: {gatewaystate.KindHTTPRoute, gatewaystate.KindGRPCRoute},
	gatewayv1.TLSProtocolType:   {gatewaystate.KindTLSRoute},
	gatewayv1.TCPProtocolType:   {gatewaystate.KindTCPRoute},
}

func (r *Review) listeners(f validate.Field, written []gatewayv1.Listener, read func(*Listener, *Review, validate.Field, gatewayv1.Listener)) []Listener {
	const most = 64
	items(f, len(written), most)
	var listeners []Listener
	for i, w := range written[:min(len(written), most)] {
		name := required(f.Item(i).At("name"), w.Name, "name the listener")
		if slices.ContainsFunc(listeners, func(l Listener) bool { return l.Name == name }) {
			f.Item(i).At("name").Repeats(name)
		}
		l := Listener{Field: fmt.Sprintf("spec.listeners[%d]", i), Name: name, Protocol: w.Protocol, Hostname: gateway.AnyHost}
		read(&l, r, f.Item(i), w)
		listeners = append(listeners, l)
	}
	return listeners
}

func (l *Listener) read(r *Review, f validate.Field, written gatewayv1.Listener) {
	allowed := ptr.Deref(written.AllowedRoutes, gatewayv1.AllowedRoutes{})
	protocol := confine(r, f, gatewayv1.ListenerReasonUnsupportedProtocol, func() {
		if routeKinds[l.Protocol] == nil {
			f.At("protocol").Unsupported(string(l.Protocol), "the listener is not served", "use HTTP, HTTPS, TLS or TCP")
		}
	})
	unavailable := confine(r, f, gatewayv1.ListenerReasonPortUnavailable, func() {
		l.Port = port(f.At("port"), written.Port)
		if gatewaystate.Reserved(l.Port) {
			f.At("port").Invalid(fmt.Sprint(l.Port), "the gateway's proxy uses this port for itself", "choose another")
		}
	})
	value := confine(r, f, gatewayv1.ListenerReasonUnsupportedValue, func() {
		from := ptr.Deref(allowed.Namespaces, gatewayv1.RouteNamespaces{})
		l.Namespaces = newNamespaces(f.At("allowedRoutes.namespaces"), ptr.Deref(from.From, gatewayv1.NamespacesFromSame), from.Selector)
		if written.Hostname != nil {
			l.Hostname = hostname(f.At("hostname"), *written.Hostname)
		}
		if written.Hostname != nil && l.Protocol == gatewayv1.TCPProtocolType {
			f.At("hostname").ClashesWith("protocol TCP")
		}
		if protocol == nil {
			l.readTLS(f.At("tls"), written.TLS)
		}
	})
	l.Fault = cmp.Or(protocol, unavailable, value)
	l.KindsFault = confine(r, f, gatewayv1.ListenerReasonInvalidRouteKinds, func() { l.readKinds(f.At("allowedRoutes.kinds"), allowed.Kinds) })
	for _, option := range slices.Sorted(maps.Keys(ptr.Deref(written.TLS, gatewayv1.ListenerTLSConfig{}).Options)) {
		f.At("tls.options").At(string(option)).Ignored(option != IstioModeOption)
	}
}

// IstioModeOption is Istio's way to ask clients for certificates.
const IstioModeOption = "gateway.istio.io/tls-terminate-mode"

// The values of [IstioModeOption].
const (
	Mutual         = "MUTUAL" // with the CA in the certificate's own Secret
	OptionalMutual = "OPTIONAL_MUTUAL"
	IstioMutual    = "ISTIO_MUTUAL" // both sides present their mesh identity
)

func (l *Listener) readTLS(f validate.Field, tls *gatewayv1.ListenerTLSConfig) {
	switch {
	case l.Family() != gatewayv1.TLSProtocolType:
		if tls != nil {
			f.ClashesWith("protocol " + string(l.Protocol))
		}
		return
	case tls == nil:
		f.Missing("name a Secret in tls.certificateRefs")
		return
	}
	modes := []gatewayv1.TLSModeType{gatewayv1.TLSModeTerminate}
	if l.Protocol == gatewayv1.TLSProtocolType {
		modes = append(modes, gatewayv1.TLSModePassthrough)
	}
	l.Passthrough = validate.OneOf(f.At("mode"), ptr.Deref(tls.Mode, gatewayv1.TLSModeTerminate), modes...) == gatewayv1.TLSModePassthrough
	if mode, set := tls.Options[IstioModeOption]; set {
		l.IstioMode = validate.OneOf(f.At("options").At(IstioModeOption), string(mode), Mutual, OptionalMutual, IstioMutual)
		if l.Passthrough {
			f.At("options").At(IstioModeOption).ClashesWith("mode Passthrough")
		}
	}
	if l.Passthrough || l.IstioMode == IstioMutual {
		return
	}
	items(f.At("certificateRefs"), len(tls.CertificateRefs), 64)
	for i, ref := range tls.CertificateRefs {
		l.Certificates = append(l.Certificates, secretRef(f, fmt.Sprintf("%s.tls.certificateRefs[%d]", l.Field, i), ref))
	}
}

func (l *Listener) readKinds(f validate.Field, written []gatewayv1.RouteGroupKind) {
	possible := routeKinds[l.Protocol]
	if len(written) == 0 || possible == nil {
		l.Kinds = possible
		return
	}
	for i, w := range written {
		switch kind := string(w.Kind); {
		case valueOr(w.Group, Group) != Group || !slices.Contains(possible, kind):
			f.Item(i).Invalid(kind, "cannot attach to a listener for "+string(l.Protocol), "allow only "+strings.Join(possible, " or ")+" of "+Group)
		case !slices.Contains(l.Kinds, kind):
			l.Kinds = append(l.Kinds, kind)
		}
	}
}

// Namespaces say from where objects may attach. The zero Namespaces admit none.
type Namespaces struct {
	From     gatewayv1.FromNamespaces
	Selector labels.Selector
}

func newNamespaces(f validate.Field, from gatewayv1.FromNamespaces, written *metav1.LabelSelector) Namespaces {
	validate.OneOf(f.At("from"), from, gatewayv1.NamespacesFromSame, gatewayv1.NamespacesFromAll, gatewayv1.NamespacesFromSelector, gatewayv1.NamespacesFromNone)
	if from != gatewayv1.NamespacesFromSelector {
		return Namespaces{From: from}
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	switch {
	case written == nil:
		f.At("selector").Missing("select namespaces by their labels, or set from to Same or All")
	case err != nil:
		f.At("selector").Invalid("", "not a label selector", "use valid label keys and values, and the operators In, NotIn, Exists and DoesNotExist")
	default:
		return Namespaces{from, selector}
	}
	return Namespaces{}
}

// Admit reports whether an object may attach to one of the namespace owner.
func (n Namespaces) Admit(c *incr.Ctx, s *configstore.Store, owner string, object registry.Ref) bool {
	if n.From == gatewayv1.NamespacesFromSelector {
		return n.Selector.Matches(labels.Set(s.Registry.NamespaceLabels(c, object)))
	}
	return n.From == gatewayv1.NamespacesFromAll || n.From == gatewayv1.NamespacesFromSame && object.Namespace == owner
}
