package merger

import (
	"cmp"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// A Workload is a stored pod or WorkloadEntry.
type Workload struct {
	Ref registry.Ref
	*registry.Workload
}

// IsPod tells a pod from a WorkloadEntry.
func (w *Workload) IsPod() bool { return w.Ref.Kind == registry.KindPod }

// A workloadGroup is a namespace's pods, or its other workloads.
type workloadGroup struct {
	namespace string
	pods      bool
}

// selectorsOf returns those of the definitions' selectors that match a workload.
func (r *Registry) selectorsOf(c *incr.Ctx, _ string, w *Workload) (paths []string) {
	for path := range r.bySelector.Matching(c, w.Ref.Namespace, w.Labels) {
		paths = append(paths, string(path))
	}
	return paths
}

func (r *Registry) putWorkload(ref registry.Ref, value *registry.Workload) {
	var w *Workload
	if value != nil {
		w = &Workload{Ref: ref, Workload: value}
	} else if r.workloads.Peek(ref) == nil {
		return
	}
	r.workloads.Set(ref, w)
	id := objectID(ref)
	group := workloadGroup{ref.Namespace, ref.Kind == registry.KindPod}
	r.grouped.Put(group, id, w)
	r.everywhere.Put(struct{}{}, id, w)
	if !group.pods {
		r.hasWorkloadEntries.Set(ref.Namespace, w != nil || r.grouped.Peek(group).Len() > 0)
	}
}

// Workloads returns every workload, also those outside the discovery selectors.
func (r *Registry) Workloads(c *incr.Ctx) pmap.Map[*Workload] { return r.everywhere.Get(c, struct{}{}) }

// Pod returns a pod, or nil. It finds pods outside the discovery selectors too.
func (r *Registry) Pod(c *incr.Ctx, cluster, namespace, name string) *Workload {
	return r.workloads.Get(c, registry.Ref{Source: cluster, Kind: registry.KindPod, Namespace: namespace, Name: name})
}

// Pods returns a namespace's pods in every cluster.
func (r *Registry) Pods(c *incr.Ctx, namespace string) pmap.Map[*Workload] {
	return r.grouped.Get(c, workloadGroup{namespace, true})
}

// Workload returns a pod or a WorkloadEntry, or nil.
func (r *Registry) Workload(c *incr.Ctx, ref registry.Ref) *Workload { return r.workloads.Get(c, ref) }

// WorkloadEntries returns a namespace's workloads other than pods.
func (r *Registry) WorkloadEntries(c *incr.Ctx, namespace string) pmap.Map[*Workload] {
	return r.grouped.Get(c, workloadGroup{namespace, false})
}

// EntryAt returns a WorkloadEntry of a namespace that has an address, or nil.
func (r *Registry) EntryAt(c *incr.Ctx, namespace, address string) *Workload {
	return bestOf(r.workloadsAt.Get(c, workloadGroup{namespace, false}, address), func(w *Workload) bool { return r.Selected(c, w.Ref) })
}

// podAt returns a pod that has an address, or nil. Several may, while an address is being reused.
func (r *Registry) podAt(c *incr.Ctx, source, namespace, address string) *Workload {
	return bestOf(r.workloadsAt.Get(c, workloadGroup{namespace, true}, address), func(w *Workload) bool { return w.Ref.Source == source })
}

func bestOf(workloads pmap.Map[*Workload], eligible func(*Workload) bool) (best *Workload) {
	for _, w := range workloads.All() {
		if eligible(w) && (best == nil || cmp.Or(cmp.Compare(w.Health, best.Health), w.Ref.Compare(best.Ref)) < 0) {
			best = w
		}
	}
	return best
}

// selectWorkloads returns, by name, the healthy pods or WorkloadEntries that a definition selects.
func (r *Registry) selectWorkloads(c *incr.Ctx, d *Definition, pods bool) []*Workload {
	if d.selector == "" || !pods && !r.hasWorkloadEntries.Get(c, d.Ref.Namespace) {
		return nil // most namespaces have no WorkloadEntry, and then need no lookup per Service
	}
	var selected []*Workload
	for _, w := range r.workloadsMatching.Get(c, workloadGroup{d.Ref.Namespace, pods}, string(d.selector)).All() {
		if w.Health == registry.Healthy && len(w.Addresses) > 0 && r.Selected(c, w.Ref) {
			selected = append(selected, w)
		}
	}
	slices.SortFunc(selected, func(a, b *Workload) int { return a.Ref.Compare(b.Ref) })
	return selected
}

// Locality returns where a workload runs: where it says, or else where its node is.
func (r *Registry) Locality(c *incr.Ctx, w *Workload) registry.Locality {
	if w.Locality != (registry.Locality{}) {
		return w.Locality
	}
	return r.nodeLocality(c, w.Ref.Source, w.Node)
}

func (r *Registry) nodeLocality(c *incr.Ctx, source, name string) registry.Locality {
	if name != "" {
		if node := r.nodes.Get(c, place{source: source, name: name}); node != nil {
			return node.Locality
		}
	}
	return registry.Locality{}
}
