package text

import (
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
)

// Findings prints what is wrong in a mesh.
func Findings(f inspect.Findings) string {
	p := newPage()
	p.problems(f.Problems)
	p.list("Conflicts", len(f.Conflicts), func(i int) {
		c := f.Conflicts[i]
		p.item(c.Hostname+tag(string(c.Rule), c.Partial), c.Loser.String()+" loses to "+c.Winner.String(), c.Reason, remedy(c.Remedy))
	})
	p.list("Differences from istiod", len(f.Differences), func(i int) {
		d := f.Differences[i]
		head := d.Object.String()
		if d.Hostname != "" {
			head += " for " + d.Hostname
		}
		p.item(head, "istiod "+d.Istiod, "Fairway "+d.Fairway)
	})
	p.section(count(f.Errors, "error") + ", " + count(f.Warnings, "warning") + ", " + count(len(f.Differences), "difference") + " from istiod")
	return p.String()
}

func (p *page) problems(problems []inspect.Problem) {
	p.list("Problems", len(problems), func(i int) {
		statement := problems[i].Problem
		statement.Remedy = ""
		p.item(problems[i].Object.String()+tag(string(statement.Severity), false), statement.String(), remedy(problems[i].Remedy))
	})
}
