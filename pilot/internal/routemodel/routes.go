// Package routemodel is the one form of a route. VirtualService and the Gateway API's routes compile
// to it, and package translate/route turns it into Envoy's.
//
// Its values are valid by construction, never change once built, and print as JSON. They do not say
// which hostnames they are for: that belongs to whatever attaches them to a host or a listener.
package routemodel

import (
	"iter"
	"net/netip"
	"reflect"
	"slices"

	"github.com/fairway-mesh/fairway/registry"
)

// Routes are lists of rules. In each, the first rule that matches decides.
type Routes struct {
	HTTP []HTTPRule `json:"http,omitempty"`
	TLS  []L4Rule   `json:"tls,omitempty"`
	TCP  []L4Rule   `json:"tcp,omitempty"`
}

// Equal reports whether the two say the same. Either may be nil.
func (r *Routes) Equal(other *Routes) bool { return reflect.DeepEqual(r, other) }

// An Origin is where a rule was written.
type Origin struct {
	Object registry.Ref `json:"object"`
	Field  string       `json:"field"` // such as "spec.http[0]"
}

// An HTTPRule says what happens to the requests that meet one match.
type HTTPRule struct {
	Origin     Origin     `json:"origin"`
	Name       string     `json:"name,omitempty"`
	StatPrefix string     `json:"statPrefix,omitempty"`
	Client     Client     `json:"client,omitzero"`
	Match      Match      `json:"match,omitzero"`
	Action     *Action    `json:"action"` // shared by the matches of one written rule
	Precedence Precedence `json:"-"`
}

// An L4Rule forwards the connections that match it. Without backends it closes them.
type L4Rule struct {
	Origin   Origin         `json:"origin"`
	Client   Client         `json:"client,omitzero"`
	SNI      []string       `json:"sni,omitempty"`     // empty for any connection
	Subnets  []netip.Prefix `json:"subnets,omitempty"` // of the destination; empty for any
	Backends []Backend      `json:"backends,omitempty"`
}

// A Client holds the conditions that are settled when a proxy's routes are built, and not for each
// request. The zero Client is any.
type Client struct {
	Port      uint16          `json:"port,omitempty"` // the listener's
	Namespace string          `json:"namespace,omitempty"`
	Labels    registry.Labels `json:"labels,omitempty"`
}

// Any reports whether there are no conditions.
func (c Client) Any() bool { return c.Port == 0 && c.Namespace == "" && len(c.Labels) == 0 }

// Selects reports whether a proxy's listener meets the conditions.
func (c Client) Selects(proxy Client) bool {
	return (c.Port == 0 || c.Port == proxy.Port) && (c.Namespace == "" || c.Namespace == proxy.Namespace) && proxy.Labels.Contains(c.Labels)
}

// A Destination is a port of a service. The zero Destination stands for a reference that is invalid.
type Destination struct {
	Host   string `json:"host"`
	Port   uint16 `json:"port,omitempty"` // zero for the service's only port, or else the listener's
	Subset string `json:"subset,omitempty"`
}

// A Backend gets a share of a rule's traffic. If its destination is invalid, that share fails.
type Backend struct {
	Destination Destination `json:"destination,omitzero"`
	Weight      uint32      `json:"weight"` // at least one
	Edits       Edits       `json:"edits,omitzero"`
}

// Destinations yields everywhere that the rules send or mirror traffic, some perhaps twice.
func (r *Routes) Destinations() iter.Seq[Destination] {
	var all []Destination
	addBackends := func(backends []Backend) {
		for _, b := range backends {
			if b.Destination != (Destination{}) {
				all = append(all, b.Destination)
			}
		}
	}
	for _, rule := range r.HTTP {
		if forward := rule.Action.Forward; forward != nil {
			addBackends(forward.Backends)
			for _, mirror := range forward.Mirrors {
				all = append(all, mirror.Destination)
			}
		}
	}
	for _, rule := range slices.Concat(r.TLS, r.TCP) {
		addBackends(rule.Backends)
	}
	return slices.Values(all)
}
