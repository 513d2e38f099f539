package gateway

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// The CRDs' limits.
const (
	maxParents   = 32
	maxAncestors = 16
	maxAddresses = 16
	maxMessage   = 32768
)

// A status has the fields of every kind's.
type status struct {
	Conditions           []metav1.Condition               `json:"conditions,omitempty"`
	SupportedFeatures    []gatewayv1.SupportedFeature     `json:"supportedFeatures,omitempty"`
	Addresses            []gatewayv1.GatewayStatusAddress `json:"addresses,omitempty"`
	Listeners            []gatewayv1.ListenerStatus       `json:"listeners,omitempty"`
	AttachedListenerSets *int32                           `json:"attachedListenerSets,omitempty"`
	// These two are required, so the last entry's removal leaves an empty list.
	Parents   []parent `json:"parents,omitzero"`
	Ancestors []parent `json:"ancestors,omitzero"`
}

// equal takes an empty list for none.
func (s status) equal(other status) bool { return equality.Semantic.DeepEqual(s, other) }

// A parent is one controller's entry for a route's parent, or for a policy's ancestor.
type parent struct {
	ParentRef      gatewayv1.ParentReference   `json:"parentRef,omitzero"`
	AncestorRef    gatewayv1.ParentReference   `json:"ancestorRef,omitzero"`
	ControllerName gatewayv1.GatewayController `json:"controllerName"`
	Conditions     []metav1.Condition          `json:"conditions,omitempty"`
}

func (p parent) sameAs(other parent) bool {
	return p.ControllerName == other.ControllerName &&
		equality.Semantic.DeepEqual(p.ParentRef, other.ParentRef) && equality.Semantic.DeepEqual(p.AncestorRef, other.AncestorRef)
}

// A merge brings a stored status up to date. It modifies neither that nor what is desired.
type merge struct {
	wanted  *Wanted
	desired *gatewaystate.Desired
	now     metav1.Time
}

func (m merge) status(stored status, infrastructure infrastructureState) status {
	s, conditions := stored, m.desired.Conditions
	switch m.desired.Object.Kind {
	case gatewaystate.KindGatewayClass:
		if !gatewaystate.IsWaypointClass(m.desired.Object.Name) {
			s.SupportedFeatures = supportedFeatures()
		}
	case gatewaystate.KindGateway:
		conditions = infrastructure.lower(conditions)
		s.Addresses, s.AttachedListenerSets = infrastructure.addresses, new(m.desired.ListenerSets)
		s.Listeners = m.listeners(stored.Listeners)
	case gatewaystate.KindListenerSet:
		s.Listeners = m.listeners(stored.Listeners)
	case gatewaystate.KindBackendTLSPolicy:
		s.Ancestors = m.parents(stored.Ancestors, maxAncestors, func(ref gatewayv1.ParentReference) parent { return parent{AncestorRef: ref} })
		return s
	default:
		s.Parents = m.parents(stored.Parents, maxParents, func(ref gatewayv1.ParentReference) parent { return parent{ParentRef: ref} })
		return s
	}
	s.Conditions = m.conditions(stored.Conditions, conditions)
	return s
}

// conditions keeps the stored order, and the conditions that others have added under their own domains.
func (m merge) conditions(stored, desired []metav1.Condition) []metav1.Condition {
	merged := slices.DeleteFunc(slices.Clone(stored), func(c metav1.Condition) bool {
		ours := !strings.Contains(c.Type, "/") || strings.HasPrefix(c.Type, "fairway.io/")
		return ours && meta.FindStatusCondition(desired, c.Type) == nil
	})
	for _, c := range desired {
		c.ObservedGeneration, c.LastTransitionTime = m.desired.Generation, m.now
		c.Message = strings.ToValidUTF8(c.Message[:min(len(c.Message), maxMessage)], "")
		meta.SetStatusCondition(&merged, c)
	}
	return merged
}

func (m merge) listeners(stored []gatewayv1.ListenerStatus) []gatewayv1.ListenerStatus {
	merged := slices.Clone(m.desired.Listeners)
	for i, listener := range merged {
		var before []metav1.Condition
		if j := slices.IndexFunc(stored, func(l gatewayv1.ListenerStatus) bool { return l.Name == listener.Name }); j >= 0 {
			before = stored[j].Conditions
		}
		merged[i].Conditions = m.conditions(before, listener.Conditions)
		merged[i].SupportedKinds = []gatewayv1.RouteGroupKind{}
		for _, kind := range listener.SupportedKinds {
			kind.Group = cmp.Or(kind.Group, &defaultGroup)
			merged[i].SupportedKinds = append(merged[i].SupportedKinds, kind)
		}
	}
	return merged
}

// The CRDs' defaults, without which a status would never equal the stored one.
var (
	defaultGroup = gatewayv1.Group(gatewayv1.GroupName)
	defaultKind  = gatewayv1.Kind(gatewaystate.KindGateway)
)

// parents leaves other controllers' entries where they are, so that two writers never fight over the order.
func (m merge) parents(stored []parent, limit int, entryFor func(gatewayv1.ParentReference) parent) []parent {
	var ours []parent
	for _, desired := range m.desired.Parents {
		if !m.wanted.serves(desired.ControllerName) {
			continue
		}
		ref := desired.ParentRef
		ref.Group, ref.Kind = cmp.Or(ref.Group, &defaultGroup), cmp.Or(ref.Kind, &defaultKind)
		entry := entryFor(ref)
		entry.ControllerName, entry.Conditions = desired.ControllerName, desired.Conditions
		ours = append(ours, entry)
	}
	merged := []parent{}
	for _, entry := range stored {
		if i := slices.IndexFunc(ours, entry.sameAs); i >= 0 {
			entry.Conditions = m.conditions(entry.Conditions, ours[i].Conditions)
			ours = slices.Delete(ours, i, i+1)
		} else if m.wanted.serves(entry.ControllerName) {
			continue
		}
		merged = append(merged, entry)
	}
	for _, entry := range ours[:min(len(ours), max(0, limit-len(merged)))] {
		entry.Conditions = m.conditions(nil, entry.Conditions)
		merged = append(merged, entry)
	}
	return merged
}
