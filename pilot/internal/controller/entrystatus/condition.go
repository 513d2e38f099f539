package entrystatus

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

const conditionType = "Accepted"

// The reasons, gravest first. The condition is false for the first three.
const (
	reasonInvalid        = "Invalid"
	reasonUnsupported    = "Unsupported"
	reasonShadowed       = "Shadowed"
	reasonPartlyShadowed = "PartlyShadowed"
	reasonPartlyIgnored  = "PartlyIgnored"
	reasonAccepted       = "Accepted"
)

// These keep a status small, whatever its entry holds.
const (
	maxFindings     = 10
	maxFindingRunes = 1000
)

// conditionFor returns the entry's condition. It has a new transition time only if its status is new.
func conditionFor(e *entry, problems []registry.Problem, lost []aggregate.Conflict) metav1.Condition {
	condition := metav1.Condition{
		Type:               conditionType,
		ObservedGeneration: e.Generation,
		LastTransitionTime: e.condition.LastTransitionTime,
		Message:            describe(problems, lost),
	}
	condition.Status, condition.Reason = verdict(e.served, problems, lost)
	if condition.Status != e.condition.Status || condition.LastTransitionTime.IsZero() {
		condition.LastTransitionTime = metav1.Now()
	}
	return condition
}

func verdict(hosts []string, problems []registry.Problem, lost []aggregate.Conflict) (metav1.ConditionStatus, string) {
	has := func(severity registry.Severity) bool {
		return slices.ContainsFunc(problems, func(p registry.Problem) bool { return p.Severity == severity })
	}
	keeps := func(host string) bool {
		return !slices.ContainsFunc(lost, func(c aggregate.Conflict) bool { return c.Hostname == host && !c.Partial })
	}
	switch {
	case has(registry.Invalid):
		return metav1.ConditionFalse, reasonInvalid
	case len(hosts) == 0:
		return metav1.ConditionFalse, reasonUnsupported
	case !slices.ContainsFunc(hosts, keeps):
		return metav1.ConditionFalse, reasonShadowed
	case len(lost) > 0:
		return metav1.ConditionTrue, reasonPartlyShadowed
	case has(registry.Unsupported):
		return metav1.ConditionTrue, reasonPartlyIgnored
	}
	return metav1.ConditionTrue, reasonAccepted
}

// describe puts each finding on a line, those that keep the entry from being served first.
func describe(problems []registry.Problem, lost []aggregate.Conflict) string {
	var lines, minor []string
	for _, problem := range problems {
		if problem.Severity == registry.Invalid {
			lines = append(lines, problem.String())
		} else {
			minor = append(minor, problem.String())
		}
	}
	for _, c := range lost {
		lines = append(lines, fmt.Sprintf("%s is shadowed by %s: %s; %s", c.Hostname, c.Winner, c.Reason, c.Remedy))
	}
	if lines = append(lines, minor...); len(lines) == 0 {
		return "every host is served"
	}
	if more := len(lines) - maxFindings; more > 0 {
		lines = append(lines[:maxFindings], fmt.Sprintf("and %d more; `fairway check` lists them all", more))
	}
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.*s", maxFindingRunes, strings.ToValidUTF8(line, "?"))
	}
	return strings.Join(lines, "\n")
}
