package inspect

import (
	"maps"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

// leftOutHosts returns the hosts that an object would have concerned, if it is left out.
func leftOutHosts(problems []registry.Problem) []string {
	for _, problem := range problems {
		if problem.Hosts != "" {
			return strings.Fields(problem.Hosts)
		}
	}
	return nil
}

// addProblems lists those of the objects that the explanation names, of those that are left out and name its hosts,
// and of the files that do not parse, since any of them may hold one more.
func (e *explainer) addProblems(all map[registry.Ref][]registry.Problem) {
	hostnames := []string{e.Hostname, e.asked}
	for _, r := range e.Routes {
		for _, backend := range r.Backends {
			if name, ok := cluster.ParseName(backend.Cluster); ok && !slices.Contains(hostnames, name.Hostname) {
				hostnames = append(hostnames, name.Hostname)
			}
		}
	}
	covers := func(pattern string) bool {
		return slices.ContainsFunc(hostnames, func(hostname string) bool { return hostmatch.Covers(pattern, hostname) })
	}
	refs := e.objects()
	for _, ref := range slices.SortedFunc(maps.Keys(all), registry.Ref.Compare) {
		invalid := slices.ContainsFunc(all[ref], func(p registry.Problem) bool { return p.Severity == registry.Invalid })
		switch hosts := leftOutHosts(all[ref]); {
		case slices.Contains(refs, ref):
		case slices.ContainsFunc(hosts, covers),
			invalid && ref.Kind == registry.KindService && e.isServiceName(ref, hostnames),
			invalid && ref.Kind == "Sidecar" && ref.Namespace == e.From:
			e.Ignored, refs = append(e.Ignored, Rule{ref, "it is left out, since it cannot be served as written"}), append(refs, ref)
		case invalid && ref.Kind == files.KindFile:
			refs = append(refs, ref)
		}
	}
	e.Problems = listProblems(all, refs)
	slices.SortStableFunc(e.Problems, gravestFirst)
}

// distrustFiles makes a path's verdict unknown if the files would not be applied as they were read. A cluster refuses an
// invalid object and keeps the old one, whereas here it is left out or, if it is a policy, denies everything.
func (e *explainer) distrustFiles(all map[registry.Ref][]registry.Problem) {
	named := e.objects()
	for _, ref := range slices.SortedFunc(maps.Keys(all), registry.Ref.Compare) {
		matters := slices.ContainsFunc(all[ref], func(p registry.Problem) bool {
			return p.Severity == registry.Invalid && ref.Source == files.Name || p.Severity != registry.Warning && slices.Contains(named, ref)
		})
		if !matters {
			continue
		}
		e.Path.Verdict, e.Path.Doubts = served.Unknown, append(e.Path.Doubts, ref.String()+" cannot be served as written")
		if !slices.ContainsFunc(e.Problems, func(p Problem) bool { return p.Object == ref }) {
			e.Problems = append(e.Problems, listProblems(all, []registry.Ref{ref})...)
		}
	}
	slices.SortStableFunc(e.Problems, gravestFirst)
}

// isServiceName reports whether one of some names is that of a Service, in full or in a short form.
func (e *explainer) isServiceName(service registry.Ref, hostnames []string) bool {
	full := e.Registry.ServiceHostname(service.Name, service.Namespace) + "."
	return slices.ContainsFunc(hostnames, func(name string) bool {
		return strings.HasPrefix(full, name+".") && (name != service.Name || service.Namespace == e.From)
	})
}

func gravestFirst(a, b Problem) int {
	rank := map[bool]int{true: 1}
	return rank[a.Severity == registry.Warning] - rank[b.Severity == registry.Warning]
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
	for _, rule := range slices.Concat(e.Rules, e.Ignored) {
		refs = append(refs, rule.Object)
	}
	if e.Path != nil {
		refs = append(refs, e.Path.Start.objects()...)
	}
	slices.SortFunc(refs, registry.Ref.Compare)
	return slices.Compact(refs)
}
