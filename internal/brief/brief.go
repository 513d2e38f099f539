// Package brief bounds what a report repeats of its input, so that a long value or a long list of
// mistakes cannot flood a terminal, a log or an object's status.
package brief

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/registry"
)

const (
	// MaxProblems is how many problems of one object are listed.
	MaxProblems = 100
	// MaxText is how many bytes are shown of a problem's field, value, reason or remedy.
	MaxText = 1000
)

// Text returns text whole if it has at most limit bytes, and otherwise its start and "...".
func Text(text string, limit int) string {
	const ellipsis = "..."
	if len(text) <= limit || len(text) <= limit+len(ellipsis) && strings.HasSuffix(text, ellipsis) {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + ellipsis
}

// Problems returns at most limit problems with no long text in them, and leaves its argument as it is.
// Of a longer list it keeps the gravest, in their order, and ends with a count of the rest.
func Problems(problems []registry.Problem, limit int) []registry.Problem {
	if len(problems) > limit {
		problems = gravest(problems, limit)
	}
	if !slices.ContainsFunc(problems, func(p registry.Problem) bool { return p != shorten(p) }) {
		return problems
	}
	short := make([]registry.Problem, len(problems))
	for i, p := range problems {
		short[i] = shorten(p)
	}
	return short
}

func shorten(p registry.Problem) registry.Problem {
	p.Field, p.Value = Text(p.Field, MaxText), Text(p.Value, MaxText)
	p.Reason, p.Remedy = Text(p.Reason, MaxText), Text(p.Remedy, MaxText)
	return p
}

func gravest(problems []registry.Problem, limit int) []registry.Problem {
	var room [3]int // by rank
	for _, p := range problems {
		room[rank(p)]++
	}
	left := limit - 1 // the count takes the last place
	for i := range room {
		room[i] = min(room[i], left)
		left -= room[i]
	}
	kept := make([]registry.Problem, 0, limit)
	var worstOmitted *registry.Problem
	for i, p := range problems {
		switch {
		case room[rank(p)] > 0:
			room[rank(p)]--
			kept = append(kept, p)
		case worstOmitted == nil || rank(p) < rank(*worstOmitted):
			worstOmitted = &problems[i]
		}
	}
	return append(kept, omitted(*worstOmitted, len(problems)-len(kept)))
}

// omitted stands for count problems that are not listed, of which worst is the gravest.
func omitted(worst registry.Problem, count int) registry.Problem {
	return registry.Problem{
		Severity: worst.Severity, Position: worst.Position,
		Reason: fmt.Sprintf("%d more problems are not listed", count), Remedy: "mend the others to see them",
	}
}

// rank is lowest for the gravest problems.
func rank(p registry.Problem) int {
	switch p.Severity {
	case registry.Invalid:
		return 0
	case registry.Unsupported:
		return 1
	}
	return 2
}
