package entrystatus

import (
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

func TestCondition(t *testing.T) {
	const two = "hosts: [a.example.com, b.example.com]"
	loss := func(host string, partial bool) aggregate.Conflict {
		winner := registry.Ref{Source: "east", Kind: "Service", Namespace: "shop", Name: "cart"}
		return aggregate.Conflict{Hostname: host + ".example.com", Winner: winner, Partial: partial, Reason: "why", Remedy: "how"}
	}
	problem := func(severity registry.Severity) []registry.Problem {
		return []registry.Problem{{Severity: severity, Field: "spec.x", Reason: "why", Remedy: "how"}}
	}
	const shadowed = "a.example.com is shadowed by Service shop/cart (east): why; how"
	for _, c := range []struct {
		spec     string
		problems []registry.Problem
		lost     []aggregate.Conflict
		want     string
	}{
		{two, nil, nil, "True Accepted every host is served"},
		{two, problem(registry.Warning), nil, "True Accepted spec.x: why; how"},
		{two, problem(registry.Unsupported), nil, "True PartlyIgnored spec.x: why; how"},
		{two, nil, []aggregate.Conflict{loss("a", false)}, "True PartlyShadowed " + shadowed},
		{two, nil, []aggregate.Conflict{loss("a", false), loss("b", true)}, "True PartlyShadowed " + shadowed},
		{two, problem(registry.Warning), []aggregate.Conflict{loss("a", false), loss("b", false)}, "False Shadowed " + shadowed},
		{"hosts: ['*.example.com'], resolution: DYNAMIC_DNS", problem(registry.Unsupported), nil, "False Unsupported spec.x: why; how"},
		{"hosts: []", problem(registry.Invalid), nil, "False Invalid spec.x: why; how"},
	} {
		condition := conditionFor(readEntry(parse("shop/e", c.spec, "")), c.problems, c.lost)
		first, _, _ := strings.Cut(condition.Message, "\n")
		if got := string(condition.Status) + " " + condition.Reason + " " + first; got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestMessageIsBounded(t *testing.T) {
	long := registry.Problem{Severity: registry.Invalid, Reason: strings.Repeat("é", 5000)}
	lines := strings.Split(describe(slices.Repeat([]registry.Problem{long}, 25), nil), "\n")
	if len(lines) != 11 || lines[0] != strings.Repeat("é", 1000) || !strings.HasPrefix(lines[10], "and 15 more") {
		t.Errorf("%d lines, the first of %d bytes", len(lines), len(lines[0]))
	}
}

func TestPatchKeepsOthersConditionsAndTheTransitionTime(t *testing.T) {
	object := parse("shop/db", db, `conditions: [
		{type: Accepted, status: "True", reason: PartlyIgnored, lastTransitionTime: "2030-01-02T03:04:05Z", observedGeneration: "1"},
		{type: Theirs, lastProbeTime: "2030-01-01T00:00:00Z"}]`)
	object.SetResourceVersion("7")
	object.SetGeneration(2)
	e := readEntry(object)
	patch, err := status{[]address{{"db.example.com", "240.240.0.1"}}, conditionFor(e, nil, nil)}.patch(e)
	const want = `{"metadata":{"resourceVersion":"7"},"status":{"addresses":[{"host":"db.example.com","value":"240.240.0.1"}],"conditions":[` +
		`{"lastProbeTime":"2030-01-01T00:00:00Z","type":"Theirs"},` +
		`{"type":"Accepted","status":"True","observedGeneration":2,"lastTransitionTime":"2030-01-02T03:04:05Z","reason":"Accepted","message":"every host is served"}]}}`
	if err != nil || string(patch) != want {
		t.Errorf("got %s, %v\nwant %s", patch, err, want)
	}
}
