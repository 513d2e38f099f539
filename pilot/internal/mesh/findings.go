package mesh

import (
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// findings are the problems and conflicts of the mesh's objects.
type findings struct {
	stated    map[registry.Ref][]registry.Problem // by the objects' sources
	reports   pmap.Map[[]configstore.Report]
	conflicts pmap.Map[[]aggregate.Conflict]
	lost      map[registry.Ref][]aggregate.Conflict

	narrowed    map[registry.Ref]bool // services with an exportTo that ztunnel cannot express
	ambientPods int

	touched   []registry.Ref // since listeners were last told
	logged    map[registry.Ref][]registry.Problem
	listeners map[*func(registry.Ref)]bool
}

func newFindings() findings {
	return findings{
		stated: map[registry.Ref][]registry.Problem{}, logged: map[registry.Ref][]registry.Problem{},
		lost: map[registry.Ref][]aggregate.Conflict{}, narrowed: map[registry.Ref]bool{}, listeners: map[*func(registry.Ref)]bool{},
	}
}

var narrowedExport = registry.Problem{
	Severity: registry.Warning, Field: "exportTo",
	Reason: "ztunnel cannot export to a list of namespaces, so among ambient pods only its own namespace sees it",
	Remedy: `export it to "*" or to "."`,
}

// noteRecord takes in what a record says about its object, which had the value old.
func (m *Mesh) noteRecord(record registry.Record, old registry.Value) {
	f, ref := &m.findings, record.Ref
	if len(record.Problems) > 0 || len(f.stated[ref]) > 0 || ref.Kind == registry.KindServiceEntry || f.narrowed[ref] {
		f.touched = append(f.touched, ref)
	}
	setOrDelete(f.stated, ref, record.Problems)

	delete(f.narrowed, ref)
	if service, ok := record.Value.(*registry.Service); ok && !service.ExportTo.Public() && service.ExportTo.Beyond(ref.Namespace) {
		f.narrowed[ref], f.touched = true, append(f.touched, ref)
	}
	hadAmbient := f.ambientPods > 0
	if f.ambientPods += countAmbient(record.Value) - countAmbient(old); hadAmbient != (f.ambientPods > 0) {
		f.touched = slices.AppendSeq(f.touched, maps.Keys(f.narrowed))
	}
	if ref.Kind == registry.KindNamespace && len(m.state.Config.DiscoverySelectors) > 0 && m.isReady() {
		m.touchAll(ref.Name)
	}
}

func countAmbient(value registry.Value) int {
	if w, ok := value.(*registry.Workload); ok && w.Ambient {
		return 1
	}
	return 0
}

func setOrDelete[V any](lists map[registry.Ref][]V, ref registry.Ref, list []V) {
	if len(list) == 0 {
		delete(lists, ref)
	} else {
		lists[ref] = list
	}
}

// touchAll is for a namespace, or with "" every one, that may have entered or left the mesh.
func (m *Mesh) touchAll(namespace string) {
	f := &m.findings
	for ref := range m.values {
		if ref.Kind == registry.KindServiceEntry && (namespace == "" || ref.Namespace == namespace) {
			f.touched = append(f.touched, ref)
		}
	}
	f.touched = slices.AppendSeq(slices.AppendSeq(f.touched, maps.Keys(f.stated)), maps.Keys(f.narrowed))
}

// watchFindings follows those that are derived in the present state.
func (m *Mesh) watchFindings() {
	f, state := &m.findings, m.state
	state.graph.Watch(func(c *incr.Ctx) {
		conflicts, reports := state.Registry.Conflicts(c), state.Store.Reports(c)
		for change := range pmap.Diff(f.conflicts, conflicts) {
			m.moveConflicts(change.Old, change.New)
		}
		for change := range pmap.Diff(f.reports, reports) {
			f.touched = append(f.touched, slices.Concat(change.Old, change.New)[0].Ref)
		}
		f.conflicts, f.reports = conflicts, reports
	})
}

func (m *Mesh) moveConflicts(before, after []aggregate.Conflict) {
	f, log := &m.findings, m.options.Logger
	for _, c := range before {
		if !slices.Contains(after, c) {
			setOrDelete(f.lost, c.Loser, slices.DeleteFunc(slices.Clone(f.lost[c.Loser]), func(other aggregate.Conflict) bool { return other == c }))
			f.touched = append(f.touched, c.Loser)
			log.Info("conflict resolved", "hostname", c.Hostname, "winner", c.Winner.String(), "loser", c.Loser.String())
		}
	}
	for _, c := range after {
		if !slices.Contains(before, c) {
			f.lost[c.Loser] = append(slices.Clip(f.lost[c.Loser]), c)
			slices.SortFunc(f.lost[c.Loser], aggregate.Conflict.Compare)
			f.touched = append(f.touched, c.Loser)
			log.Warn("conflict", "hostname", c.Hostname, "winner", c.Winner.String(), "loser", c.Loser.String(),
				"rule", c.Rule, "reason", c.Reason, "remedy", c.Remedy)
		}
	}
}

// concludeFindings logs new problems, and returns what tells the listeners once the lock is released.
func (m *Mesh) concludeFindings() (announce func()) {
	f := &m.findings
	if len(f.touched) == 0 || !m.isReady() {
		return func() {}
	}
	touched, listeners := f.touched, slices.Collect(maps.Keys(f.listeners))
	f.touched = nil
	for _, ref := range touched {
		problems := m.problemsOf(ref)
		for _, p := range problems {
			if !slices.Contains(f.logged[ref], p) {
				m.options.Logger.Warn("problem", "object", ref.String(), "severity", p.Severity, "problem", p.String())
			}
		}
		setOrDelete(f.logged, ref, problems)
	}
	return func() {
		for _, listener := range listeners {
			for _, ref := range touched {
				(*listener)(ref)
			}
		}
	}
}

func (m *Mesh) selected(ref registry.Ref) (selected bool) {
	m.state.graph.Query(func(c *incr.Ctx) { selected = m.state.Registry.Selected(c, ref) })
	return selected
}

func (m *Mesh) problemsOf(ref registry.Ref) []registry.Problem {
	f := &m.findings
	problems := slices.Clip(f.stated[ref])
	reports, _ := f.reports.Get(ref.String())
	for _, report := range reports {
		problems = append(problems, report.Problem)
	}
	if f.narrowed[ref] && f.ambientPods > 0 {
		problems = append(problems, narrowedExport)
	}
	if len(problems) > 0 && !m.selected(ref) {
		return nil
	}
	return problems
}

// Findings returns an object's problems and the conflicts that it loses. It is known once its
// source has delivered it, if it is within the discovery selectors.
func (m *Mesh) Findings(ref registry.Ref) (problems []registry.Problem, lost []aggregate.Conflict, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	stored := m.values[ref] != nil || len(m.findings.stated[ref]) > 0
	return m.problemsOf(ref), m.findings.lost[ref], stored && m.isReady() && m.selected(ref)
}

// OnFindings has listener told of each object whose findings may have changed, and of each change
// to a ServiceEntry. It must not block.
func (m *Mesh) OnFindings(listener func(registry.Ref)) (cancel func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.findings.listeners[&listener] = true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.findings.listeners, &listener)
	}
}

// Problems returns those of every object that has any. The caller must not modify the lists.
func (m *Mesh) Problems() map[registry.Ref][]registry.Problem {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.findings.logged)
}

// Conflicts returns every conflict, sorted.
func (m *Mesh) Conflicts() (all []aggregate.Conflict) {
	m.mu.Lock()
	conflicts := m.findings.conflicts
	m.mu.Unlock()
	for _, list := range conflicts.All() {
		all = append(all, list...)
	}
	slices.SortFunc(all, aggregate.Conflict.Compare)
	return all
}
