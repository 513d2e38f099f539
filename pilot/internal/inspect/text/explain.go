package text

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// Explanation prints where a name leads.
func Explanation(e inspect.Explanation) string {
	p := newPage()
	if e.Path != nil {
		p.path(e)
		return p.String()
	}
	name := e.Hostname
	if e.Name != e.Hostname {
		name = e.Name + " is " + e.Hostname
	}
	p.row(name + ", from " + clients[e.Client] + "namespace " + e.From)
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
	if e.Waypoint != nil {
		p.section("Waypoint")
		p.item(short.Replace(e.Waypoint.String()), "takes the client's traffic, and has the routes below")
	}
	p.list("Losers", len(e.Losers), func(i int) {
		loser := e.Losers[i]
		p.item(loser.Object.String()+tag(string(loser.Rule), loser.Partial), loser.Reason, remedy(loser.Remedy))
	})
	p.list("Ports", len(e.Ports), func(i int) {
		p.row(fmt.Sprint("  ", e.Ports[i].Number), e.Ports[i].Protocol, strings.Join(e.Ports[i].Addresses, ", "))
	})
	p.list("Routes", len(e.Routes), func(i int) { p.route(e.Routes[i]) })
	p.list("Endpoints", len(e.Endpoints), func(i int) {
		if backend := e.Endpoints[i].Backend; len(e.Routes) > 0 && (i == 0 || backend != e.Endpoints[i-1].Backend) {
			p.item(cmp.Or(backend, "Not used by this client"))
		}
		p.endpoint(e.Endpoints[i])
	})
	p.list("Rules", len(e.Rules), func(i int) { p.item(e.Rules[i].Object.String(), e.Rules[i].Effect) })
	p.list("Without effect", len(e.Ignored), func(i int) { p.item(e.Ignored[i].Object.String(), e.Ignored[i].Effect) })
	p.problems(e.Problems)
	p.list("Did you mean", len(e.Suggestions), func(i int) { p.item(e.Suggestions[i]) })
	return p.String()
}

var clients = map[proxy.Kind]string{proxy.Sidecar: "a sidecar in ", proxy.Proxyless: "a gRPC client in ", proxy.Ztunnel: "an ambient pod in "}

func (p *page) route(r inspect.Route) {
	head := fmt.Sprintf("Port %d, %s", r.Port, r.Match)
	if r.Origin != nil {
		head += ": " + r.Origin.Object.String() + " " + r.Origin.Field
	}
	p.item(head, r.Answer, strings.Join(r.Effects, "; "))
	for _, backend := range r.Backends {
		p.row("    "+served.Percent(backend.Percent), backend.Name, backend.Outcome)
	}
}

func (p *page) endpoint(e inspect.Endpoint) {
	transport := cmp.Or(string(e.Transport), "-")
	if e.Refusal != "" {
		transport += ", but " + e.Refusal
	}
	p.row("    "+e.Address, e.Health, transport, cmp.Or(e.Workload, &e.Source).String(), e.Locality)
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
