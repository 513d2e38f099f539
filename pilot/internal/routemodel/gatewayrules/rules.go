// Package gatewayrules compiles the rules of the Gateway API's routes to the route model.
//
// It supplies the CRDs' defaults and checks, which an object from a file has not been through, and
// lets nothing pass that Envoy or gRPC would reject. A rule that cannot be honoured in full answers
// its requests with an error, so that they do not fall to a wider rule that lacks its filters. The
// route's other rules are served.
package gatewayrules

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
)

// The CRDs' limits.
const (
	maxRules   = 16
	maxMatches = 64
	maxItems   = 16 // filters, backends, and headers of one list
	maxWeight  = 1_000_000
)

// Rules are those of one route, compiled but for their backends. They never change.
type Rules struct {
	// Problems are those found here. They do not repeat the fields that could not be read.
	Problems []registry.Problem
	// Backends lists every backend and mirror, also those of faulty rules.
	Backends []BackendRef
	Faults   []Fault

	kind  routeKind
	rules []rule
}

type routeKind int

const (
	httpRoute routeKind = iota
	grpcRoute
	tlsRoute
	tcpRoute
)

// A BackendRef is a reference as it was written, with its place.
type BackendRef struct {
	Field string // such as "spec.rules[0].backendRefs[1]"
	gatewayv1.BackendObjectReference
}

// A Fault is why one rule is not honoured.
type Fault struct {
	Field   string // such as "spec.rules[1]"
	Reason  gatewayv1.RouteConditionReason
	Message string
}

// A rule has its backends and mirrors beside its action, which lacks them until [Rules.Bind].
type rule struct {
	field, name string
	matches     []match
	action      routemodel.Action
	backends    []backend
	mirrors     []mirror
	faulty      bool
	// incompatible marks filters that cannot be combined, which has a reason of its own.
	incompatible bool
}

type match struct {
	routemodel.Match
	specificity [5]int
}

type backend struct {
	ref    BackendRef
	weight uint32
	edits  routemodel.Edits
}

type mirror struct {
	ref     BackendRef
	percent float64
}

// AllFaulty reports whether there are rules, and none of them is honoured.
func (r *Rules) AllFaulty() bool { return len(r.Faults) > 0 && len(r.Faults) == len(r.rules) }

// Dropped returns the message of the condition PartiallyInvalid, whose start the API prescribes.
func (r *Rules) Dropped() string {
	messages := make([]string, len(r.Faults))
	for i, fault := range r.Faults {
		messages[i] = fault.Message
	}
	return "Dropped Rule: " + strings.Join(messages, "; ")
}

// A compiler collects one rule.
type compiler struct {
	*rule
	all *Rules
	// unreadable lists the fields of the rule that were lost in decoding.
	unreadable []registry.Problem
}

// compile runs each over the written rules.
func compile[R any](kind routeKind, written []R, unreadable []registry.Problem, each func(compiler, validate.Field, R)) *Rules {
	all, names := &Rules{kind: kind, rules: make([]rule, len(written))}, map[string]bool{}
	for i := range written {
		f := validate.Spec(kinds.Object{}, "").At("rules").Item(i)
		c := compiler{rule: &all.rules[i], all: all}
		c.field = f.Path()
		c.unreadable = slices.DeleteFunc(slices.Clone(unreadable), func(p registry.Problem) bool { return !overlaps(p.Field, c.field) })
		each(c, f, written[i])
		if i >= maxRules {
			f.Invalid("", "is one rule too many", fmt.Sprintf("keep to the limit of %d, and move the rest to another route", maxRules))
		}
		if c.name != "" && names[c.name] {
			f.At("name").Repeats(c.name)
		}
		names[c.name] = true
		c.finish(f)
	}
	return all
}

// overlaps reports whether one of two fields is, or is within, the other.
func overlaps(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return a == b || strings.HasPrefix(b, a+".") || strings.HasPrefix(b, a+"[")
}

// finish records the rule's problems, and its fault if it has one.
func (c compiler) finish(f validate.Field) {
	problems := slices.Concat(c.unreadable, f.Problems())
	if i := slices.IndexFunc(problems, func(p registry.Problem) bool { return p.Severity != registry.Warning }); i >= 0 {
		fault := Fault{Field: c.field, Reason: gatewayv1.RouteReasonUnsupportedValue, Message: problems[i].String()}
		if c.incompatible {
			fault.Reason = gatewayv1.RouteReasonIncompatibleFilters
		}
		c.faulty, c.all.Faults = true, append(c.all.Faults, fault)
		f.Explain(0, "until then the rule fails what it matches, and a faulty match is left out")
	}
	c.all.Problems = append(c.all.Problems, f.Problems()...)
}

// addMatch keeps a match unless it is invalid, or has lost a condition and would take too much.
func (c compiler) addMatch(f validate.Field, build func() match) {
	var m match
	sound := f.Sound(func() { m = build() })
	if sound && !slices.ContainsFunc(c.unreadable, func(p registry.Problem) bool { return overlaps(p.Field, f.Path()) }) {
		c.matches = append(c.matches, m)
	}
}

func (c compiler) refer(f validate.Field, written gatewayv1.BackendObjectReference) BackendRef {
	ref := BackendRef{f.Path(), written}
	c.all.Backends = append(c.all.Backends, ref)
	return ref
}

func (c compiler) addBackend(f validate.Field, written gatewayv1.BackendRef, edits routemodel.Edits) {
	ref, weight := c.refer(f, written.BackendObjectReference), ptr.Deref(written.Weight, 1)
	validate.Within(f.At("weight"), weight, 0, maxWeight)
	if weight > 0 {
		c.backends = append(c.backends, backend{ref, uint32(weight), edits})
	}
}

func (c compiler) setName(f validate.Field, name *gatewayv1.SectionName) {
	if name != nil && f.At("name").Sound(func() { f.At("name").HeaderText(string(*name)) }) {
		c.name = string(*name)
	}
}

// orOne stands in one zero item for an empty list, as the CRDs' defaults do.
func orOne[T any](list []T) []T {
	if len(list) == 0 {
		return make([]T, 1)
	}
	return list
}
