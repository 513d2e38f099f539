package rulebook

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Report is a problem of a rule that is valid by itself, and shows only beside other objects.
type Report struct {
	Ref registry.Ref
	registry.Problem
}

// Reports returns the reports of every rule that has any, by the string form of its ref.
func (b *Book) Reports(c *incr.Ctx) pmap.Map[[]Report] { return b.reports.Get(c, struct{}{}) }

// A reported holds one rule of a kind that can draw reports.
type reported struct {
	ref            registry.Ref
	destination    *DestinationRule
	virtual        *VirtualService
	sidecar        *Sidecar
	authentication *PeerAuthentication
}

func (b *Book) watch(ref registry.Ref, rule reported) {
	var item *reported
	if rule != (reported{}) {
		rule.ref, item = ref, &rule
	}
	b.watched.Put(struct{}{}, ref.String(), item)
}

func (b *Book) newReportFold(g *incr.Graph) *incr.Fold[struct{}, *reported, []Report, pmap.Map[[]Report]] {
	return incr.NewFold(g, incr.FoldSpec[struct{}, *reported, []Report, pmap.Map[[]Report]]{
		Items: func(c *incr.Ctx, all struct{}) []pmap.Map[*reported] {
			return []pmap.Map[*reported]{b.watched.Get(c, all)}
		},
		Map:     b.review,
		Equal:   slices.Equal[[]Report],
		Reducer: incr.Collect[struct{}, Report],
	})
}

// A reviewer collects the reports of one rule.
type reviewer struct {
	*Book
	ctx   *incr.Ctx
	ref   registry.Ref
	found []Report
}

func (b *Book) review(c *incr.Ctx, _ struct{}, _ string, rule *reported) []Report {
	r := reviewer{Book: b, ctx: c, ref: rule.ref}
	switch {
	case !b.registry.Selected(c, rule.ref):
	case rule.destination != nil:
		r.checkMerger(rule.destination)
	case rule.virtual != nil:
		r.checkHosts(rule.virtual)
		r.checkDestinations(rule.virtual)
	case rule.sidecar != nil:
		checkTwins(&r, b.sidecars, rule.sidecar, func(s *networking.Sidecar) map[string]string {
			return s.GetWorkloadSelector().GetLabels()
		})
	default:
		checkTwins(&r, b.authentication, rule.authentication, peerSelector)
	}
	return r.found
}

func (r *reviewer) warn(field, value, reason, remedy string) {
	problem := registry.Problem{Severity: registry.Warning, Field: field, Value: value, Reason: reason, Remedy: remedy}
	r.found = append(r.found, Report{r.ref, problem})
}

// checkTwins reports a rule that an older one with the same selector leaves without effect.
func checkTwins[S proto.Message](r *reviewer, all shelf[S], rule *Stored[S], selector func(S) map[string]string) {
	oldest := first(all.get(r.ctx, rule.Namespace), func(other *Stored[S]) bool {
		return maps.Equal(selector(other.Spec), selector(rule.Spec))
	})
	if oldest != rule {
		r.warn("spec", "", fmt.Sprintf("has no effect: the older %s selects the same workloads", oldest.Ref), "join the two into one")
	}
}

// checkMerger reports what a DestinationRule loses to older ones that it is merged with.
func (r *reviewer) checkMerger(rule *DestinationRule) {
	client := Client{Namespace: rule.Namespace, Labels: rule.Spec.GetWorkloadSelector().GetMatchLabels()}
	merged := r.ForHost(r.ctx, rule.Spec.GetHost()).DestinationRules(rule.Namespace, client)
	const remedy = "join the two rules into one"
	for _, older := range merged[:max(0, slices.Index(merged, rule))] {
		if rule.Spec.GetTrafficPolicy() != nil && older.Spec.GetTrafficPolicy() != nil {
			r.warn("spec.trafficPolicy", "", fmt.Sprintf("has no effect: the older %s sets one for the same host", older.Ref), remedy)
		}
		for i, subset := range rule.Spec.GetSubsets() {
			if hasSubset(older.Spec, subset.GetName()) {
				r.warn(fmt.Sprintf("spec.subsets[%d].name", i), subset.GetName(),
					fmt.Sprintf("has no effect: the older %s defines it for the same host", older.Ref), remedy)
			}
		}
	}
}

func (r *reviewer) checkHosts(rule *VirtualService) {
	export := r.virtualExport(rule)
	client := Client{Namespace: export.Audience(rule.Namespace)}
	if export.Public() {
		client.Namespace = "" // a private rule overrides a public one on purpose
	}
	forOthers := export.Beyond(rule.Namespace)
	for i, host := range rule.Spec.GetHosts() {
		field := fmt.Sprintf("spec.hosts[%d]", i)
		if winner := r.ForHost(r.ctx, host).VirtualService(client); winner != nil && winner != rule && slices.Contains(winner.Spec.GetHosts(), host) {
			r.warn(field, host, fmt.Sprintf("has no effect: the older %s routes the same host", winner.Ref), "join the two rules into one")
			continue
		}
		holder := r.registry.NameHolder(r.ctx, host, rule.Namespace)
		switch {
		case holder != nil && holder.Hostnames[0] != host:
			r.warn(field, host, fmt.Sprintf("has no effect: it is a name of %s", holder.Ref), "write "+holder.Hostnames[0])
		case forOthers:
			if service := r.foreignService(rule, host, holder); service != nil {
				r.warn(field, host, fmt.Sprintf("reroutes %s, of another namespace, for other namespaces' clients", service.Ref),
					`move the rule to the Service's namespace, or limit it to its own with exportTo: ["."]`)
			}
		}
	}
}

// foreignService returns a Kubernetes Service of another namespace that one of a rule's hosts matches.
func (r *reviewer) foreignService(rule *VirtualService, host string, holder *aggregate.Definition) *aggregate.Definition {
	foreign := func(d *aggregate.Definition) bool {
		return d != nil && d.Kubernetes() && d.Ref.Namespace != rule.Namespace
	}
	if hostKey(host) != wildcards {
		if foreign(holder) {
			return holder
		}
		return nil
	}
	if !r.registry.CoversServices(host) {
		return nil
	}
	for hostname := range r.registry.Hostnames(r.ctx, aggregate.AllNamespaces).All() {
		if hostmatch.Covers(host, hostname) {
			if service := first(r.registry.Definitions(r.ctx, hostname), foreign); service != nil {
				return service
			}
		}
	}
	return nil
}

func (r *reviewer) checkDestinations(rule *VirtualService) {
	client := Client{Namespace: r.virtualExport(rule).Audience(rule.Namespace)}
	for field, d := range Destinations(rule.Spec) {
		service := r.registry.Follow(r.ctx, d.GetHost(), aggregate.Client{Namespace: client.Namespace})
		number := uint16(d.GetPort().GetNumber())
		switch {
		case service == nil:
			r.warn(field.String()+".host", d.GetHost(), "no service that this namespace can see has that name, so the route fails",
				"correct the name, or add a Service or ServiceEntry for it")
		case number != 0 && service.Port(number) == nil:
			r.warn(field.String()+".port.number", fmt.Sprint(number), service.Hostname+" has no such port, so the route fails",
				"name one of the service's ports")
		case d.GetSubset() != "" && !r.definesSubset(service, d.GetSubset(), client):
			r.warn(field.String()+".subset", d.GetSubset(), "no DestinationRule for "+service.Hostname+" defines it, so the route fails",
				"add the subset to the host's DestinationRule")
		}
	}
}

func (r *reviewer) definesSubset(service *aggregate.Service, name string, client Client) bool {
	host := r.ForHost(r.ctx, service.Hostname)
	defines := func(rule *DestinationRule) bool { return hasSubset(rule.Spec, name) }
	return slices.ContainsFunc(host.DestinationRules(service.Owner.Ref.Namespace, client), defines) ||
		slices.ContainsFunc(host.destinations, func(rule *DestinationRule) bool { return isSelective(rule) && defines(rule) })
}
