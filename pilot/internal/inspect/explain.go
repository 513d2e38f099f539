package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// An Explanation says where a name leads, and why.
type Explanation struct {
	Name     string `json:"name"`     // as it was asked
	Hostname string `json:"hostname"` // what it stands for
	From     string `json:"from"`

	Owner    *registry.Ref  `json:"owner,omitempty"`
	Reason   string         `json:"reason"`
	Merged   []registry.Ref `json:"merged,omitempty"` // the further definitions that make up the service
	AliasFor string         `json:"aliasFor,omitempty"`
	Losers   []Loser        `json:"losers,omitempty"`

	Ports     []Port     `json:"ports,omitempty"`
	Endpoints []Endpoint `json:"endpoints,omitempty"`
	Rules     []Rule     `json:"rules,omitempty"`
	Problems  []Problem  `json:"problems,omitempty"`

	Suggestions []string `json:"suggestions,omitempty"` // for a name that nothing defines
}

// Leads reports whether the client's traffic for the name goes anywhere that the mesh knows.
func (e Explanation) Leads() bool {
	return e.Owner != nil || slices.ContainsFunc(e.Rules, func(r Rule) bool { return r.Object.Kind == "VirtualService" })
}

// A Loser is a definition that does not serve the client, or does so only in part.
type Loser struct {
	Object  registry.Ref   `json:"object"`
	Rule    aggregate.Rule `json:"rule,omitempty"` // empty where it is only out of the client's sight
	Partial bool           `json:"partial,omitempty"`
	Reason  string         `json:"reason"`
	Remedy  string         `json:"remedy"`
}

// An explainer looks at one name from one namespace.
type explainer struct {
	*mesh.State
	Explanation
	ctx     *incr.Ctx
	client  aggregate.Client
	sidecar *sidecarscope.Object
	scope   *sidecarscope.Scope
}

// Explain implements [Inspector].
func (l Local) Explain(_ context.Context, name, from string) (Explanation, error) {
	e := explainer{Explanation: Explanation{Name: name, Hostname: strings.TrimSuffix(strings.ToLower(name), "."), From: from}}
	var hostnames pmap.Map[bool]
	l.Mesh.Read(func(c *incr.Ctx, state *mesh.State) {
		e.State, e.ctx, e.sidecar = state, c, sidecarscope.For(c, state.Store, from, nil)
		e.scope = sidecarscope.ScopeOf(c, state.Store, e.sidecar, from)
		e.client = aggregate.Client{Namespace: from, Imports: e.scope.Imports}
		e.explain()
		hostnames = state.Registry.Hostnames(c, aggregate.AllNamespaces)
	})
	if !e.Leads() && len(e.Losers) == 0 {
		e.Suggestions = nearNames(e.Hostname, hostnames)
	}
	e.Problems = l.problemsOf(e.objects())
	return e.Explanation, nil
}

func (e *explainer) explain() {
	asked := e.Hostname
	service := e.Registry.Resolve(e.ctx, asked, e.client)
	if holder := e.Registry.NameHolder(e.ctx, asked, e.From); service == nil && holder != nil {
		e.Hostname = holder.Hostnames[0]
		service = e.Registry.Resolve(e.ctx, e.Hostname, e.client)
	} else if service == nil {
		if service = e.Registry.WildcardOver(e.ctx, asked, e.client); service != nil {
			e.Hostname = service.Hostname
		}
	}
	for _, hostname := range slices.Compact([]string{e.Hostname, asked}) {
		e.addLosers(hostname, service)
	}
	e.Reason = e.reasonFor(service)
	if service == nil {
		e.addRoutes(asked)
		return
	}
	e.Owner = &service.Owner.Ref
	for _, member := range service.Members[1:] {
		e.Merged = append(e.Merged, member.Ref)
	}
	if strings.HasPrefix(e.Hostname, "*") {
		e.addRoutes(asked)
	} else {
		e.addRoutes(e.Hostname)
	}
	if e.AliasFor = service.Owner.AliasFor; e.AliasFor != "" {
		service = e.Registry.ResolveTarget(e.ctx, e.Hostname, e.client)
	}
	if service != nil {
		e.describe(service)
	}
}

func (e *explainer) reasonFor(service *aggregate.Service) string {
	if service == nil {
		fate := "so sidecars pass its traffic through"
		if e.scope.RegistryOnly {
			fate = "so sidecars refuse its traffic (REGISTRY_ONLY)"
		}
		if len(e.Losers) > 0 {
			return "no definition of it serves this namespace, " + fate
		}
		return "nothing defines it, " + fate
	}
	owner := service.Owner
	switch holder := e.Registry.NameHolder(e.ctx, e.Hostname, e.From); {
	case owner.Kubernetes():
		return "a Kubernetes Service outranks every other claim to its hostname"
	case holder != nil:
		return fmt.Sprintf("%s is not exported to this namespace, and an entry beside it may stand in", holder.Ref)
	case len(e.Registry.Definitions(e.ctx, e.Hostname)) == len(service.Members):
		return "nothing else claims the hostname"
	case owner.Class == registry.ClassOther:
		return "no Service or ServiceEntry serves it here, and this registry is first in the configured order"
	case owner.Ref.Namespace == e.From:
		return "no Kubernetes Service has the name, and a ServiceEntry of the client's own namespace comes first"
	}
	return "no Kubernetes Service has the name, and this is the oldest ServiceEntry that the client imports"
}

func (e *explainer) addLosers(hostname string, service *aggregate.Service) {
	conflicts := e.Registry.ConflictsOf(e.ctx, hostname)
	for _, d := range e.Registry.Definitions(e.ctx, hostname) {
		serves := service != nil && service.Hostname == hostname && slices.Contains(service.Members, d)
		if !serves {
			e.Losers = append(e.Losers, e.loss(d, hostname, conflicts))
			continue
		}
		for _, c := range conflicts {
			if c.Loser == d.Ref && c.Partial && c.Rule != aggregate.RuleOldestNamespace && c.Rule != aggregate.RuleKubernetes {
				e.Losers = append(e.Losers, Loser{d.Ref, c.Rule, true, fmt.Sprintf("%s (to %s)", c.Reason, c.Winner), c.Remedy})
			}
		}
	}
}

func (e *explainer) loss(d *aggregate.Definition, hostname string, conflicts []aggregate.Conflict) Loser {
	loser := Loser{Object: d.Ref}
	switch i := slices.IndexFunc(conflicts, func(c aggregate.Conflict) bool { return c.Loser == d.Ref && c.Rule.DecidesOwner() }); {
	case !d.Exported().Reaches(d.Ref.Namespace, e.From):
		loser.Reason, loser.Remedy = "it is not exported to "+e.From, "add that namespace to its exportTo"
	case !e.scope.Imports(d.Ref.Namespace, hostname):
		loser.Reason = fmt.Sprintf("%s does not import it", e.sidecar.Ref)
		loser.Remedy = fmt.Sprintf("add %q to that Sidecar's egress hosts", d.Ref.Namespace+"/"+hostname)
	case i >= 0:
		loser.Rule, loser.Reason, loser.Remedy = conflicts[i].Rule, conflicts[i].Reason, conflicts[i].Remedy
	default:
		loser.Rule, loser.Reason = aggregate.RuleReservedName, "in this namespace the name is that of a Kubernetes Service"
		loser.Remedy = "use a hostname that no Kubernetes Service answers to"
	}
	return loser
}

// objects returns those that the explanation names, once each.
func (e *explainer) objects() (refs []registry.Ref) {
	if e.Owner != nil {
		refs = append(refs, *e.Owner)
	}
	refs = append(refs, e.Merged...)
	for _, loser := range e.Losers {
		refs = append(refs, loser.Object)
	}
	for _, rule := range e.Rules {
		refs = append(refs, rule.Object)
	}
	slices.SortFunc(refs, registry.Ref.Compare)
	return slices.Compact(refs)
}

// nearNames returns the hostnames that a name may be a slip for, in full or in a short form.
func nearNames(name string, hostnames pmap.Map[bool]) (near []string) {
	const limit = 5
	labels := strings.Count(name, ".") + 1
	byForm := map[string][]string{}
	var forms []string
	for hostname := range hostnames.All() {
		parts := strings.SplitN(hostname, ".", labels+1)
		form := strings.Join(parts[:min(labels, len(parts))], ".")
		if byForm[form] == nil {
			forms = append(forms, form)
		}
		byForm[form] = append(byForm[form], hostname)
	}
	slices.Sort(forms)
	for _, form := range spelling.Near(name, forms) {
		near = append(near, slices.Sorted(slices.Values(byForm[form]))...)
	}
	return near[:min(len(near), limit)]
}
