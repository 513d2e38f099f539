package text

import (
	"github.com/fairway-mesh/fairway/pilot/internal/difference"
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
	rows := byRow(f.Differences)
	p.list("Differences from istiod", len(rows), func(i int) {
		row := rows[i][0].Row
		details := []string{"istiod " + row.Istiod, "Fairway " + row.Fairway}
		for _, d := range rows[i] {
			details = append(details, place(d.Place))
		}
		p.item(row.Case+tag(row.ID, false), details...)
	})
	p.section(count(f.Errors, "error") + ", " + count(f.Warnings, "warning") + ", " + count(len(rows), "difference") + " from istiod")
	return p.String()
}

// byRow groups the neighbours that are of one row of the table. A 0.1.0 replica sends no IDs.
func byRow(all []difference.Difference) (rows [][]difference.Difference) {
	for i, d := range all {
		if i == 0 || d.ID != all[i-1].ID || d.ID == "" {
			rows = append(rows, nil)
		}
		rows[len(rows)-1] = append(rows[len(rows)-1], d)
	}
	return rows
}

func place(p difference.Place) string {
	switch {
	case p == difference.Place{}:
		return ""
	case p.Hostname == "":
		return "In " + p.Object.String()
	}
	return "In " + p.Object.String() + " for " + p.Hostname
}

func (p *page) problems(problems []inspect.Problem) {
	p.list("Problems", len(problems), func(i int) {
		statement := problems[i].Problem
		statement.Remedy = ""
		p.item(problems[i].Object.String()+tag(string(statement.Severity), false), statement.String(), remedy(problems[i].Remedy))
	})
}
