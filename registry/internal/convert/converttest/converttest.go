// Package converttest checks conversions against tables.
package converttest

import (
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fairway-mesh/fairway/registry"
)

// A Case is one object and what it converts to.
type Case struct {
	Name     string
	YAML     string
	Want     registry.Value // nil for an object that is left out
	Problems []string       // each as "severity field"
}

// Run converts each case's YAML and compares the result.
func Run(t *testing.T, convert func(t *testing.T, text string) (registry.Value, []registry.Problem), cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			value, problems := convert(t, c.YAML)
			if diff := cmp.Diff(c.Want, value, cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
				t.Errorf("value (-want +got):\n%s", diff)
			}
			var got []string
			for _, problem := range problems {
				got = append(got, string(problem.Severity)+" "+problem.Field)
				if problem.Reason == "" || problem.Remedy == "" {
					t.Errorf("%v lacks a reason or a remedy", problem)
				}
			}
			if diff := cmp.Diff(c.Problems, got); diff != "" {
				t.Errorf("problems (-want +got):\n%s\n%v", diff, problems)
			}
		})
	}
}

// Prefixes parses address ranges.
func Prefixes(texts ...string) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range texts {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
}
