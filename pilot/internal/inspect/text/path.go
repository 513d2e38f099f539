package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/registry"
)

// path writes where one request goes.
func (p *page) path(e inspect.Explanation) {
	p.row(e.Path.Request + ", from " + short.Replace(e.Path.Caller))
	p.row()
	p.hop("", e.Path.Start)
	p.section("Verdict: " + string(e.Path.Verdict))
	for _, doubt := range e.Path.Doubts {
		p.item(short.Replace(doubt))
	}
	if len(e.Path.Doubts) > 0 {
		p.item("As the files are read:")
	}
	for _, o := range summed(e.Path.Outcomes) {
		p.row("  "+served.Percent(o.Percent), withObjects(outcome(o), o.Objects, ""))
	}
	p.list("Assumed", len(e.Path.Assumed), func(i int) { p.item(e.Path.Assumed[i]) })
	p.problems(e.Problems)
	p.list("Did you mean", len(e.Suggestions), func(i int) { p.item(e.Suggestions[i]) })
}

// hop indents only where the way forks.
func (p *page) hop(indent string, h inspect.Hop) {
	title := string(h.Role)
	if h.Role != inspect.RoleKubeProxy {
		title = strings.ToUpper(title[:1]) + title[1:]
	}
	p.row(indent + title)
	p.steps(indent+"  ", h.Steps)
	for _, b := range h.Branches {
		within, next := indent+"  ", indent
		if len(h.Branches) > 1 {
			p.line(within, served.Percent(b.Percent), strings.TrimSuffix("to "+b.Backend, "to "))
			within, next = indent+"    ", indent+"    "
		} else if b.Backend != "" {
			p.line(within, "to", b.Backend)
		}
		p.steps(within, b.Steps)
		p.targets(within, b)
		if b.Next != nil {
			p.hop(next, *b.Next)
		} else {
			p.line(within, "end", outcome(*b.Outcome))
		}
	}
}

func (p *page) line(indent, label, text string) { p.row(fmt.Sprintf("%s%-9s %s", indent, label, text)) }

func (p *page) steps(indent string, steps []inspect.Step) {
	for _, step := range steps {
		p.line(indent, string(step.Stage), withObjects(step.Text, step.Objects, step.Field))
	}
}

func (p *page) targets(indent string, b inspect.Branch) {
	const listed = 10
	for _, target := range b.Endpoints[:min(len(b.Endpoints), listed)] {
		text := cmp.Or(target.Address, "the address that was dialled")
		if b.Transport != "" {
			text += ", " + string(b.Transport)
		}
		if target.Workload != nil {
			text += ": " + target.Workload.String()
		}
		p.line(indent, "endpoint", text)
	}
	if len(b.Endpoints) > listed {
		p.line(indent, "", fmt.Sprint("and ", len(b.Endpoints)-listed, " more, which -o json lists"))
	}
}

func withObjects(text string, objects []registry.Ref, field string) string {
	separator := ": "
	for _, object := range objects {
		text, separator = text+separator+object.String(), ", "
	}
	return short.Replace(strings.TrimSpace(text + " " + field))
}

// short writes identities as policies do, and a Gateway without its API's long name.
var short = strings.NewReplacer("spiffe://", "", "Gateway.gateway.networking.k8s.io", "Gateway")

func outcome(o inspect.Outcome) string {
	if o.Status == 0 {
		return fmt.Sprintf("%s: %s", o.Verdict, o.Reason)
	}
	return fmt.Sprintf("%s with %d: %s", o.Verdict, o.Status, o.Reason)
}

// summed joins the outcomes that read the same.
func summed(all []inspect.Outcome) (kept []inspect.Outcome) {
	for _, o := range all {
		if i := slices.IndexFunc(kept, func(k inspect.Outcome) bool { return outcome(k) == outcome(o) && slices.Equal(k.Objects, o.Objects) }); i >= 0 {
			kept[i].Percent += o.Percent
		} else {
			kept = append(kept, o)
		}
	}
	return kept
}
