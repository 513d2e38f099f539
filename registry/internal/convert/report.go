// Package convert turns core Kubernetes objects into registry values, one object at a time.
//
// An object may come from a file as well as from an API server, so each conversion supplies the
// server's defaults and checks the fields that it uses. Values are canonical: objects that mean the
// same give Equal values. They share label maps with their object, which must not change afterwards.
package convert

import (
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/registry"
)

// A Report collects the problems of one object.
type Report []registry.Problem

// Invalid adds a problem that leaves the object out.
func (r *Report) Invalid(field, value, reason, remedy string) {
	*r = append(*r, registry.Problem{Severity: registry.Invalid, Field: field, Value: value, Reason: reason, Remedy: remedy})
}

// Unsupported adds a use of something that Fairway does not implement.
func (r *Report) Unsupported(field, value, reason, remedy string) {
	*r = append(*r, registry.Problem{Severity: registry.Unsupported, Field: field, Value: value, Reason: reason, Remedy: remedy})
}

// Warn adds something that may not be what was meant.
func (r *Report) Warn(field, value, reason, remedy string) {
	*r = append(*r, registry.Problem{Severity: registry.Warning, Field: field, Value: value, Reason: reason, Remedy: remedy})
}

// Result returns the value with the problems, or the problems alone if one makes the object invalid.
func (r *Report) Result(value registry.Value) (registry.Value, []registry.Problem) {
	if slices.ContainsFunc(*r, func(p registry.Problem) bool { return p.Severity == registry.Invalid }) {
		return nil, *r
	}
	return value, *r
}

// Port checks a port number.
func (r *Report) Port(field string, number int64) uint16 {
	if number < 1 || number > math.MaxUint16 {
		r.Invalid(field, strconv.FormatInt(number, 10), "not a port number", "use a number from 1 to 65535")
		return 0
	}
	return uint16(number)
}

// IP checks an IP address.
func (r *Report) IP(field, text string) netip.Addr {
	address, ok := ParseIP(text)
	if !ok {
		r.Invalid(field, text, "not an IP address", "write one such as 10.0.0.1 or 2001:db8::1")
	}
	return address
}

// DNSLabel checks a name that becomes one label of a hostname.
func (r *Report) DNSLabel(field, name string) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		r.Invalid(field, name, "not a DNS label",
			"use 1 to 63 lower-case letters, digits and '-', beginning and ending with a letter or digit")
	}
}

// Labels checks the syntax of labels or of a selector, and returns them in canonical form.
func (r *Report) Labels(field string, labels map[string]string) registry.Labels {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if len(validation.IsQualifiedName(key)) > 0 {
			r.Invalid(field, key, "not a label key",
				"use up to 63 letters, digits, '-', '_' and '.', after an optional prefix such as example.com/")
		}
		if len(validation.IsValidLabelValue(labels[key])) > 0 {
			r.Invalid(field+"."+key, labels[key], "not a label value",
				"use up to 63 letters, digits, '-', '_' and '.'; there are no wildcards")
		}
	}
	return labelsOf(labels)
}

// Waypoint reports those of Istio's labels for waypoints that have no effect.
func (r *Report) Waypoint(labels map[string]string) {
	const canary, ingress = "istio.io/use-waypoint-canary", "istio.io/ingress-use-waypoint"
	if name := labels[canary]; name != "" && name != "none" {
		r.Unsupported("metadata.labels."+canary, name, "sharing traffic between two waypoints is not implemented, so this one gets none",
			"remove the label, and move one Service at a time")
	}
	if value := labels[ingress]; value == "false" {
		r.Unsupported("metadata.labels."+ingress, value, "gateways always go through a Service's waypoint, so the label is ignored",
			"remove it, or route the gateway to a second Service that is labelled istio.io/use-waypoint=none")
	}
}

func labelsOf(labels map[string]string) registry.Labels {
	if len(labels) == 0 {
		return nil
	}
	return labels
}

// ParseIP reads an IP address, without a zone, into its canonical form.
func ParseIP(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	if err != nil || address.Zone() != "" {
		return netip.Addr{}, false
	}
	return address.Unmap(), true
}

// Hostname returns a DNS name in canonical form.
func Hostname(text string) string { return strings.ToLower(strings.TrimSuffix(text, ".")) }

// Item names one element of a list field.
func Item(field string, i int) string { return field + "[" + strconv.Itoa(i) + "]" }
