package entrystatus

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/serviceentry"
)

// An entry is what the controller keeps of a ServiceEntry.
type entry struct {
	metav1.ObjectMeta
	revision string // its label

	served    []string     // its hostnames; none if it is left out of the mesh
	automatic []string     // the hosts that should have automatic addresses
	declared  []netip.Addr // the single addresses in its spec

	addresses []address             // as stored
	held      []registry.Allocation // those of them that are readable, and whose host qualifies
	condition metav1.Condition      // ours, as stored; zero if there is none
	others    []json.RawMessage     // the conditions of other controllers
}

// An address is an item of status.addresses.
type address struct {
	Host  string `json:"host"`
	Value string `json:"value"`
}

// readEntry never fails: one odd object must not stop the informer. What it cannot read counts as absent.
func readEntry(object *unstructured.Unstructured) *entry {
	e := &entry{revision: object.GetLabels()[revision.Label], ObjectMeta: metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		ResourceVersion: object.GetResourceVersion(), Generation: object.GetGeneration(),
		CreationTimestamp: object.GetCreationTimestamp(),
	}}
	object.SetManagedFields(nil) // most of the text, and of no use
	text, err := object.MarshalJSON()
	if err != nil {
		return e
	}
	e.readSpec(text)
	e.readStatus(text)
	return e
}

func (e *entry) readSpec(text []byte) {
	kind := serviceentry.Kinds()[0]
	object, err := kind.Decode(text)
	if err != nil {
		return
	}
	spec, _ := object.Spec.(*networking.ServiceEntry)
	// An invalid entry has these too, so that a mistake and its correction change no address.
	e.automatic = serviceentry.AutomaticHosts(object.Meta.Labels, spec)
	for _, text := range spec.GetAddresses() {
		if prefix, err := netip.ParsePrefix(text); err == nil && prefix.IsSingleIP() {
			e.declared = append(e.declared, prefix.Addr())
		} else if ip, err := netip.ParseAddr(text); err == nil {
			e.declared = append(e.declared, ip.Unmap())
		}
	}
	if value, _ := kind.Convert(object); value != nil {
		e.served = value.(*registry.Service).Hostnames
	}
}

func (e *entry) readStatus(text []byte) {
	var object struct {
		Status struct {
			Addresses  []address         `json:"addresses"`
			Conditions []json.RawMessage `json:"conditions"`
		} `json:"status"`
	}
	_ = json.Unmarshal(text, &object) // it skips a field of the wrong type, and the next write mends that
	e.addresses = object.Status.Addresses
	for _, stored := range e.addresses {
		host := strings.ToLower(strings.TrimSuffix(stored.Host, "."))
		ip, err := netip.ParseAddr(stored.Value)
		if err == nil && ip.IsGlobalUnicast() && ip.Zone() == "" && slices.Contains(e.automatic, host) {
			e.held = append(e.held, registry.Allocation{Hostname: host, Address: ip.Unmap()})
		}
	}
	for _, stored := range object.Status.Conditions {
		var condition metav1.Condition
		if _ = json.Unmarshal(stored, &condition); condition.Type == conditionType {
			e.condition = condition
		} else {
			e.others = append(e.others, stored)
		}
	}
}

func (e *entry) name() cache.ObjectName { return cache.NewObjectName(e.Namespace, e.Name) }

func olderFirst(a, b *entry) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
