package mesh

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/xds"
)

// SelfCheck compares what one client has been given with what a cold start would give it, and if
// they differ derives the whole state afresh. Each call takes the next client. The cold start runs
// outside the lock, so pushes go on meanwhile.
func (m *Mesh) SelfCheck() {
	m.mu.Lock()
	clients := slices.SortedFunc(maps.Keys(m.clients), func(a, b *client) int {
		return cmp.Or(cmp.Compare(a.node.Name, b.node.Name), cmp.Compare(a.node.Namespace, b.node.Namespace))
	})
	clients = slices.DeleteFunc(clients, func(c *client) bool { return c.refusal != nil })
	if len(clients) == 0 {
		m.mu.Unlock()
		return
	}
	// A large prime for a stride, so that successive checks do not stay within one Deployment.
	c := clients[m.checks*104729%len(clients)]
	m.checks++
	config, inputs, node, subscriptions, held := m.state.Config, m.records.clone(), c.node, maps.Clone(c.subscriptions), c.last
	m.mu.Unlock()

	fresh := newState(config, m.options, inputs).snapshot(node, subscriptions)
	if name := cmp.Or(firstMissing(held, fresh), firstMissing(fresh, held)); name != "" {
		m.options.Logger.Error("a client's config had drifted from its inputs, so all is derived afresh; please report this as a bug",
			"node", node.ID(), "resource", name)
		m.rebuild()
		m.metrics.drift.Inc()
	}
	m.metrics.checks.Inc()
}

// firstMissing names a resource of a that b lacks or has with other content, or returns "".
func firstMissing(a, b xds.Snapshot) string {
	for typeURL, set := range a.All() {
		for name, r := range set.All() {
			if other, _ := b.Get(typeURL).Get(name); !r.Equal(other) {
				return name
			}
		}
	}
	return ""
}
