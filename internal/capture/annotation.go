package capture

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// MaxListLength is how many entries one annotation may list. Each becomes a firewall rule.
const MaxListLength = 512

// An AnnotationError is an annotation that cannot be honoured.
type AnnotationError struct {
	Annotation string
	Value      string // the offending entry, if the annotation is a list
	Reason     string
}

func (e *AnnotationError) Error() string {
	return fmt.Sprintf("annotation %s: %q: %s", e.Annotation, e.Value, e.Reason)
}

// OptsOutOfSidecar reports whether a pod declines a sidecar by [InjectKey]. Were the injector and the
// node agent to read that differently, a pod could get a sidecar and no redirection.
func OptsOutOfSidecar(labels, annotations map[string]string) bool {
	choice, set := labels[InjectKey]
	if !set {
		choice = annotations[InjectKey]
	}
	return slices.Contains([]string{"false", "no", "n", "off"}, strings.ToLower(choice))
}

// A reader collects errors as it goes, so that a user hears of every bad annotation at once.
type reader struct {
	annotations map[string]string
	errs        []error
}

func (r *reader) refuse(annotation, value, reason string) {
	r.errs = append(r.errs, &AnnotationError{Annotation: annotation, Value: value, Reason: reason})
}

func (r *reader) has(annotation string) bool {
	_, set := r.annotations[annotation]
	return set
}

// wildcard reports whether an annotation is "*", which is also what its absence means.
func (r *reader) wildcard(annotation string) bool {
	return !r.has(annotation) || strings.TrimSpace(r.annotations[annotation]) == "*"
}

func (r *reader) boolean(annotation string, fallback bool) bool {
	if !r.has(annotation) {
		return fallback
	}
	value, err := strconv.ParseBool(r.annotations[annotation])
	if err != nil {
		r.refuse(annotation, r.annotations[annotation], "want true or false")
		return fallback
	}
	return value
}

// list parses a comma-separated annotation, skipping blank entries.
func list[T any](r *reader, annotation string, parse func(string) (T, error)) []T {
	var values []T
	for entry := range strings.SplitSeq(r.annotations[annotation], ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		value, err := parse(entry)
		if err == nil && len(values) == MaxListLength {
			err = fmt.Errorf("a list may have %d entries at most", MaxListLength)
		}
		if err != nil {
			r.refuse(annotation, entry, err.Error())
			return nil
		}
		values = append(values, value)
	}
	return values
}

func parsePort(s string) (uint16, error) {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("want a port from 1 to 65535")
	}
	return uint16(port), nil
}

func parseRange(s string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(s)
	if err != nil || prefix.Addr().Is4In6() {
		return netip.Prefix{}, errors.New("want a CIDR range, such as 10.0.0.0/8 or fd00::1/128")
	}
	return prefix.Masked(), nil
}

func parseInterface(s string) (string, error) {
	const maxLength = 15 // the kernel's IFNAMSIZ, less the terminator
	forbidden := func(c rune) bool { return c <= ' ' || c > '~' || c == '/' || c == ':' }
	if len(s) > maxLength || strings.ContainsFunc(s, forbidden) || s == "+" {
		return "", fmt.Errorf("want an interface name of up to %d characters", maxLength)
	}
	return s, nil
}
