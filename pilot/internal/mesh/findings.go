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

// findings are the problems and conflicts of the mesh's objects, as the graph derives them.
type findings struct {
	stated    pmap.Map[[]statement]
	reports   pmap.Map[[]configstore.Report]
	conflicts pmap.Map[[]aggregate.Conflict]
}

func deriveFindings(c *incr.Ctx, s *State) findings {
	return findings{s.stated.get(c), s.Store.Reports(c), s.Registry.Conflicts(c)}
}

// A findingsIndex has the findings by object, and knows who has been told of them.
type findingsIndex struct {
	findings
	lost   map[registry.Ref][]aggregate.Conflict
	logged map[registry.Ref][]registry.Problem

	touched   []registry.Ref // since listeners were last told
	listeners map[*func(registry.Ref)]bool
}

func newFindings() findingsIndex {
	return findingsIndex{
		lost: map[registry.Ref][]aggregate.Conflict{}, logged: map[registry.Ref][]registry.Problem{},
		listeners: map[*func(registry.Ref)]bool{},
	}
}

func (m *Mesh) updateFindings(now findings) {
	f := &m.findings
	for change := range pmap.Diff(f.conflicts, now.conflicts) {
		m.moveConflicts(change.Old, change.New)
	}
	for change := range pmap.Diff(f.reports, now.reports) {
		if !slices.Equal(change.Old, change.New) {
			f.touched = append(f.touched, slices.Concat(change.Old, change.New)[0].Ref)
		}
	}
	for change := range pmap.Diff(f.stated, now.stated) {
		if !equalStatements(change.Old, change.New) {
			f.touched = append(f.touched, slices.Concat(change.Old, change.New)[0].ref)
		}
	}
	f.findings = now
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

func (m *Mesh) problemsOf(ref registry.Ref) (problems []registry.Problem) {
	id := ref.String()
	stated, _ := m.findings.stated.Get(id)
	for _, statement := range stated {
		problems = append(problems, statement.problems...)
	}
	reports, _ := m.findings.reports.Get(id)
	for _, report := range reports {
		problems = append(problems, report.Problem)
	}
	return problems
}

// Findings returns an object's problems and the conflicts that it loses. It is known once its
// source has delivered it, if it is within the discovery selectors.
func (m *Mesh) Findings(ref registry.Ref) (problems []registry.Problem, lost []aggregate.Conflict, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	stored := m.records.values[ref] != nil || len(m.records.problems[ref]) > 0
	return m.problemsOf(ref), m.findings.lost[ref], stored && m.isReady() && m.selected(ref)
}

// Preview returns the problems that an object of the local cluster would have beside the others, for
// the kinds that are checked at admission.
func (m *Mesh) Preview(ref registry.Ref, value registry.Value) (problems []registry.Problem) {
	ref.Source = m.options.LocalCluster
	if m.isReady() {
		m.Read(func(c *incr.Ctx, s *State) { problems = s.Store.Preview(c, ref, value) })
	}
	return problems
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

// Problems returns those of every object that has any. The caller may modify the map, but not the lists.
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
