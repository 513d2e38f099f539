package text

import (
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
)

// Findings prints what is wrong in a mesh. Beside an istiod, what concerns security comes before all else.
func Findings(f inspect.Findings) string {
	p := newPage()
	rows := byRow(f.Differences)
	rest := rows
	switch {
	case f.Survey == nil:
	case len(f.Survey.Istiods) > 0:
		p.list("Found", len(f.Survey.Istiods), func(i int) { p.item(describeIstiod(f.Survey.Istiods[i])) })
		rest = slices.DeleteFunc(slices.Clone(rows), func(row []difference.Difference) bool { return row[0].Security })
		p.differences("Differences from istiod in security", rows[:len(rows)-len(rest)])
	case difference.Incomplete(f.Survey.Gaps):
		p.section("Found no istiod in the part of the cluster that could be looked at")
	default:
		p.section("Found no istiod")
	}
	p.problems(f.Problems)
	p.list("Conflicts", len(f.Conflicts), func(i int) {
		c := f.Conflicts[i]
		p.item(c.Hostname+tag(string(c.Rule), c.Partial), c.Loser.String()+" loses to "+c.Winner.String(), c.Reason, remedy(c.Remedy))
	})
	p.differences("Differences from istiod", rest)
	summary := count(f.Errors, "error") + ", " + count(f.Warnings, "warning") + ", " + count(len(rows), "difference") + " from istiod"
	if f.Survey != nil && len(f.Survey.Gaps) > 0 {
		p.gaps(f.Survey.Gaps)
		summary += ", and " + count(len(f.Survey.Gaps), "thing") + " that could not be looked at"
	}
	p.section(summary)
	return p.String()
}

func describeIstiod(i difference.Istiod) string {
	text := "istiod in " + i.Namespace + ", revision " + i.Revision
	if len(i.Tags) > 0 {
		text += ", tagged " + strings.Join(i.Tags, " and ")
	}
	if i.Image != "" {
		text += " (" + i.Image + ")"
	}
	return text
}

func (p *page) differences(title string, rows [][]difference.Difference) {
	p.list(title, len(rows), func(i int) {
		row := rows[i][0].Row
		details := []string{"istiod " + row.Istiod, "Fairway " + row.Fairway}
		for _, d := range rows[i] {
			details = append(details, place(d.Place))
		}
		id := row.ID
		if row.Security {
			id += ", security"
		}
		p.item(row.Case+tag(id, false), append(details, remedy(row.Remedy))...)
	})
}

func (p *page) gaps(gaps []difference.Gap) {
	p.list("Could not look at", len(gaps), func(i int) { p.item(gaps[i].What, gaps[i].Reason) })
}

// byRow groups the neighbours that are of one row. A 0.1.0 replica sends no IDs.
func byRow(all []difference.Difference) (rows [][]difference.Difference) {
	for i, d := range all {
		if i == 0 || d.Key() != all[i-1].Key() || d.ID == "" {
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
