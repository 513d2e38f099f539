package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/deploy"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// An Explanation says where a name leads, and why.
type Explanation struct {
	Name     string     `json:"name"`     // as it was asked
	Hostname string     `json:"hostname"` // what it stands for
	From     string     `json:"from"`
	Client   proxy.Kind `json:"client"`

	Owner    *registry.Ref  `json:"owner,omitempty"`
	Reason   string         `json:"reason"`
	Merged   []registry.Ref `json:"merged,omitempty"` // the further definitions that make up the service
	AliasFor string         `json:"aliasFor,omitempty"`
	Losers   []Loser        `json:"losers,omitempty"`
	Waypoint *registry.Ref  `json:"waypoint,omitempty"` // the Gateway through which the traffic goes

	Ports     []Port     `json:"ports,omitempty"`
	Routes    []Route    `json:"routes,omitempty"`
	Endpoints []Endpoint `json:"endpoints,omitempty"`
	Rules     []Rule     `json:"rules,omitempty"`
	Ignored   []Rule     `json:"ignored,omitempty"` // those that name the host, and do nothing for the client
	Problems  []Problem  `json:"problems,omitempty"`

	Suggestions []string `json:"suggestions,omitempty"` // for a name that nothing defines

	Path *Path `json:"path,omitempty"` // set if the question is about a request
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

// An explainer looks at one name for one client.
type explainer struct {
	reader
	Explanation
	asked   string // the hostname in the question
	caller  *peer
	client  aggregate.Client
	sidecar *sidecarscope.Object
	scope   *sidecarscope.Scope
	servers []*aggregate.Endpoint // those that get traffic
}

// Explain implements [Inspector]. Who owns the name comes from the registry, and where its traffic goes from the
// config that the proxies are served.
func (l Local) Explain(ctx context.Context, q Question) (Explanation, error) {
	q, err := q.Normalized()
	if err != nil {
		return Explanation{}, err
	}
	e := explainer{Explanation: Explanation{Name: q.Name, Hostname: hostnameIn(q.Name)}}
	var r request
	if q.IsRequest() {
		r, _ = q.request() // it is normalized
		e.Hostname = r.host
	}
	e.asked = e.Hostname
	problems := l.explained().Problems()
	if from := q.source(); from.kind == "" && q.IsRequest() {
		if err := l.atLength(ctx, l.explained(), func(m *mesh.Mesh) error { return l.checkNamespace(m, from.name) }); err != nil {
			return Explanation{}, err
		}
	}
	err = l.readAtLength(ctx, func(read reader) (err error) {
		e.reader = read
		f := l.newFollower(ctx, l.directoryOf(read))
		if q.source().isGateway() {
			err = e.explainFromOutside(f, q, r)
		} else {
			err = e.explainFromPod(f, q, r, problems)
		}
		e.addProblems(problems)
		if e.Path != nil && l.Deployment != nil {
			e.distrustFiles(problems)
		}
		return err
	})
	if err != nil {
		return Explanation{}, err
	}
	return e.Explanation, nil
}

func (e *explainer) explainFromOutside(f *follower, q Question, r request) error {
	g, err := e.gateway(q.source())
	if err == nil {
		e.From, e.Client, e.Reason = g.ref.Namespace, proxy.Router, "the gateway's listeners and routes decide"
		e.Path, err = f.fromOutside(g, r)
	}
	return err
}

func (e *explainer) explainFromPod(f *follower, q Question, r request, problems map[registry.Ref][]registry.Problem) (err error) {
	if from := q.source(); from.kind == "" {
		kind, certain := f.clientIn(q.From)
		e.caller = f.anyPodIn(q.From, cmp.Or(q.Client, kind))
		if !certain && q.Client == "" {
			f.guess(deploy.Guess{
				Assumed: fmt.Sprintf("The caller has a proxy: no label of Namespace %s says so.", q.From),
				Missing: fmt.Sprintf("no label of Namespace %s says that its pods get a proxy of this revision, and --client names none", q.From),
			})
		}
	} else if e.caller, err = f.caller(from); err != nil {
		return err
	}
	e.From, e.Client = e.caller.Ref.Namespace, e.caller.node.Kind
	if e.Client == proxy.Sidecar || e.Client == proxy.Proxyless {
		e.sidecar = sidecarscope.For(e.ctx, e.Store, e.From, e.caller.Labels)
	}
	e.scope = sidecarscope.ScopeOf(e.ctx, e.Store, e.sidecar, e.From)
	e.client = aggregate.Client{Namespace: e.From, Imports: e.scope.Imports}
	service := e.findOwner()
	e.caller.suit(service)
	t := e.routed(f.directory, service)
	for _, routing := range t.routings {
		if routing.VirtualService != nil {
			addEmptySubsets(e.ctx, e.State, routing.VirtualService, problems)
		}
	}
	if e.Owner == nil {
		e.addProblems(problems) // its definition may be among them
		e.Reason = e.reasonForNoOwner()
	}
	if !e.Leads() && len(e.Losers) == 0 && len(e.Ignored) == 0 {
		e.Suggestions = nearNames(e.Hostname, e.Registry.Hostnames(e.ctx, aggregate.AllNamespaces))
	}
	if q.IsRequest() {
		f.dialled = t.name
		e.Path, err = f.fromPod(e.caller, r, e, service)
	}
	return err
}

// routed adds the routes and rules for a service, which may be nil: its waypoint's, if the caller goes through one.
func (e *explainer) routed(d *directory, service *aggregate.Service) *traffic {
	router, b := *e, e.bindingFor(e.caller, service)
	if b.Waypoint != nil {
		router.Waypoint = &b.Waypoint.Ref
	}
	if pod := d.podOf(b); pod != nil {
		router.caller, router.scope = pod, sidecarscope.ScopeOf(e.ctx, e.Store, nil, pod.Ref.Namespace)
		router.client = aggregate.Client{Namespace: pod.Ref.Namespace, Imports: router.scope.Imports}
	}
	t := router.trafficTo(service)
	if b.Exists() && router.caller == e.caller {
		for _, port := range t.ports() {
			t.routes = append(t.routes, Route{Port: port.Number, Match: "any connection", Answer: "is refused: it " + stepOf(b).Text})
		}
	} else {
		t.follow()
	}
	router.describe(t)
	router.addIgnored(t.name)
	e.Explanation = router.Explanation
	return t
}

// findOwner returns the service whose ports and addresses the name has, or nil.
func (e *explainer) findOwner() *aggregate.Service {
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
	if service == nil {
		return nil
	}
	e.Owner, e.Reason = &service.Owner.Ref, e.reasonFor(service)
	for _, member := range service.Members[1:] {
		e.Merged = append(e.Merged, member.Ref)
	}
	if e.AliasFor = service.Owner.AliasFor; e.AliasFor != "" {
		service = e.target(e.Hostname)
	}
	if service != nil {
		e.Ports = portsOf(service)
	}
	return service
}

func (e *explainer) reasonForNoOwner() string {
	cause := "nothing defines it"
	if len(e.Losers) > 0 {
		cause = "no definition of it serves this namespace"
	} else if slices.ContainsFunc(e.Ignored, func(r Rule) bool {
		return r.Object.Kind == registry.KindService || r.Object.Kind == registry.KindServiceEntry
	}) {
		cause = "its definition is left out"
	}
	switch {
	case e.Leads():
		return cause + ", but a VirtualService routes it by name"
	case e.Client == proxy.Ztunnel:
		return cause + ", so ztunnel passes its traffic through"
	case e.Client == proxy.Proxyless:
		return cause + ", so a gRPC client's calls fail"
	case e.Client != proxy.Sidecar:
		return cause
	case e.scope.RegistryOnly:
		return cause + ", so sidecars refuse its traffic (REGISTRY_ONLY)"
	}
	return cause + ", so sidecars pass its traffic through"
}

func (e *explainer) reasonFor(service *aggregate.Service) string {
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
