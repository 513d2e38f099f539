package text

import (
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/pilot/internal/migration"
)

// Values prints a plan's Helm values as a file.
func Values(plan migration.Plan) string {
	encoded, _ := yaml.Marshal(plan.Values) // all of it came from JSON
	return string(encoded)
}

// Plan prints how to move from an istiod.
func Plan(plan migration.Plan) string {
	p := newPage()
	p.section("Moving from " + describeIstiod(plan.From) + ". Nothing has been changed.")
	p.section("Values")
	for line := range strings.Lines(Values(plan)) {
		p.item(strings.TrimSuffix(line, "\n"))
	}
	p.differences("Settle these first: the values and the steps do not", byRow(plan.Remaining))
	p.list("Steps", len(plan.Steps), func(i int) {
		step := plan.Steps[i]
		p.item(fmt.Sprintf("%d. %s", i+1, step.Title), step.Note)
		for _, command := range step.Commands {
			p.item("    " + command)
		}
	})
	p.gaps(plan.Gaps)
	p.section("`fairway check` also lists the rules and policies that would behave otherwise.")
	return p.String()
}
