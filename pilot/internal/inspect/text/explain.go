package text

import (
	"fmt"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
)

// Explanation prints where a name leads.
func Explanation(e inspect.Explanation) string {
	p := newPage()
	if e.Name == e.Hostname {
		p.row(e.Hostname + ", from namespace " + e.From)
	} else {
		p.row(e.Name + " is " + e.Hostname + ", from namespace " + e.From)
	}
	if e.Owner == nil {
		p.section("No owner")
		p.item(e.Reason)
	} else {
		p.section("Owner")
		p.item(e.Owner.String(), e.Reason)
	}
	for _, member := range e.Merged {
		p.item(member.String(), "merged with it")
	}
	if e.AliasFor != "" {
		p.item("an alias for " + e.AliasFor)
	}
	p.list("Losers", len(e.Losers), func(i int) {
		loser := e.Losers[i]
		p.item(loser.Object.String()+tag(string(loser.Rule), loser.Partial), loser.Reason, remedy(loser.Remedy))
	})
	p.list("Ports", len(e.Ports), func(i int) {
		p.row(fmt.Sprint("  ", e.Ports[i].Number), e.Ports[i].Protocol, strings.Join(e.Ports[i].Addresses, ", "))
	})
	p.list("Endpoints", len(e.Endpoints), func(i int) {
		endpoint, transport := e.Endpoints[i], "plaintext"
		if endpoint.MTLS {
			transport = "mTLS"
		}
		p.row(fmt.Sprint("  ", endpoint.Port), endpoint.Address, endpoint.Health, transport, endpoint.Source.String(), endpoint.Locality)
	})
	p.list("Rules", len(e.Rules), func(i int) { p.item(e.Rules[i].Object.String(), e.Rules[i].Effect) })
	p.problems(e.Problems)
	p.list("Did you mean", len(e.Suggestions), func(i int) { p.item(e.Suggestions[i]) })
	return p.String()
}

// list writes a section, unless it would be empty.
func (p *page) list(title string, length int, line func(int)) {
	if length > 0 {
		p.section(title)
	}
	for i := range length {
		line(i)
	}
}

func tag(rule string, partial bool) string {
	switch {
	case rule == "":
		return ""
	case partial:
		return " [" + rule + ", in part]"
	}
	return " [" + rule + "]"
}
