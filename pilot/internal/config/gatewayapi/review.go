package gatewayapi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
)

// A Fault is a problem, with the reason that a status condition gives for it.
type Fault struct {
	Code string // such as "RefNotPermitted"
	registry.Problem
}

// The codes that every kind has.
const (
	CodeInvalid = "Invalid"
	// CodePending is no fault of the object: a credential that it names is still being fetched.
	CodePending = "Pending"
)

// NewFault returns the fault of a field that is not served as written.
func NewFault[Code ~string](code Code, field, value, reason, remedy string) *Fault {
	return &Fault{string(code), registry.Problem{Severity: registry.Invalid, Field: field, Value: value, Reason: reason, Remedy: remedy}}
}

// As returns the fault with another severity.
func (f Fault) As(severity registry.Severity) *Fault {
	f.Severity = severity
	return &f
}

// Pending reports whether the fault only waits for a credential. The fault may be nil.
func (f *Fault) Pending() bool { return f != nil && f.Code == CodePending }

// Worst returns the first fault that is not pending, or else the first, or else nil.
func Worst(faults ...*Fault) *Fault {
	if i := slices.IndexFunc(faults, func(f *Fault) bool { return f != nil && !f.Pending() }); i >= 0 {
		return faults[i]
	}
	return cmp.Or(faults...)
}

// A Review is what is wrong with an object by itself.
type Review struct {
	Problems []registry.Problem
	// Withheld says that the object's source has not reported the problems. An object of a cluster may be
	// another controller's, so they are for its check to report.
	Withheld bool
	// Fault is the problem, if any, for which all of the object is refused.
	Fault *Fault
	// Ignored is the first field, if any, that is not implemented and is served without.
	Ignored *Fault

	confined []registry.Problem // those that fail only one part of the object
}

type reviewed interface{ review() *Review }

func (r *Review) review() *Review { return r }

// ReportWithheld reports the problems, unless the object's source has.
func (r *Review) ReportWithheld(check *configstore.Checker) {
	if r.Withheld {
		for _, problem := range r.Problems {
			check.Report(problem)
		}
	}
}

// confine runs the checks of a part that can fail alone, and returns its first fault.
func confine[Code ~string](r *Review, f validate.Field, code Code, checks func()) *Fault {
	before := len(f.Problems())
	checks()
	found := f.Problems()[before:]
	if len(found) == 0 {
		return nil
	}
	r.confined = append(r.confined, found...)
	return &Fault{string(code), found[0]}
}

// restricting matches the fields that narrow what is let in. One that is unknown cannot be left out.
var restricting = regexp.MustCompile(`\.(tls|validation|allowedRoutes|allowedListeners)\.|^spec\.(from|to|parentRefs|targetRefs)\[`)

// conclude takes in the problems that the object's checks have found.
func (r *Review) conclude(f validate.Field) {
	own := slices.Clone(f.Problems())
	for i := range own {
		p := &own[i]
		if i < len(f.Unreadable) && restricting.MatchString(p.Field) {
			p.Severity = registry.Invalid
		}
		switch {
		case slices.Contains(r.confined, *p):
		case p.Severity == registry.Invalid:
			r.Fault = cmp.Or(r.Fault, &Fault{CodeInvalid, *p})
		case p.Severity == registry.Unsupported:
			r.Ignored = cmp.Or(r.Ignored, &Fault{"UnsupportedValue", *p})
		}
	}
	r.Problems, r.Withheld, r.confined = append(own, r.Problems...), f.Meta.ResourceVersion != "", nil
}

// required checks that a field is set, and returns it.
func required[T ~string](f validate.Field, value T, remedy string) string {
	if value == "" {
		f.Missing(remedy)
	}
	return string(value)
}

// items checks the length of a list that cannot be empty.
func items(f validate.Field, length, most int) {
	if length == 0 {
		f.Missing("list at least one")
	}
	f.AtMost(length, most, "items")
}

// hostname checks a name that may start with "*.", and returns it.
func hostname[T ~string](f validate.Field, name T) string {
	if len(validation.IsDNS1123Subdomain(strings.TrimPrefix(string(name), "*."))) > 0 {
		f.Invalid(string(name), "not a hostname", "write one such as api.example.com or *.example.com, in lower case and without a port")
	}
	return string(name)
}

// port checks a port number, and returns it.
func port(f validate.Field, number int32) uint16 {
	validate.Within(f, number, 1, 65535)
	return uint16(number)
}
