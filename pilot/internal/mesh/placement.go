package mesh

import "github.com/fairway-mesh/fairway/registry"

// RunsOnNode reports whether a node has a pod of a service account.
func (m *Mesh) RunsOnNode(cluster, node, namespace, serviceAccount string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.placed == nil {
		m.placed = placements{}
		for ref, value := range m.records.values {
			m.placed.count(ref, value, 1)
		}
	}
	return m.placed[placement{cluster, node, namespace, serviceAccount}] > 0
}

type placement struct{ cluster, node, namespace, serviceAccount string }

// placements count pods. They are nil until a ztunnel asks for a certificate, which in a mesh of sidecars is never.
type placements map[placement]int

func (p placements) count(ref registry.Ref, value registry.Value, by int) {
	pod, _ := value.(*registry.Workload)
	if p == nil || pod == nil || ref.Kind != registry.KindPod {
		return
	}
	at := placement{ref.Source, pod.Node, ref.Namespace, pod.ServiceAccount}
	if p[at] += by; p[at] == 0 {
		delete(p, at)
	}
}
