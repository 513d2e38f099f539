package consul

import "slices"

// A queue holds names in order of arrival, each once.
type queue struct {
	order  []string
	queued map[string]bool
}

func (q *queue) add(name string) {
	if q.queued == nil {
		q.queued = map[string]bool{}
	}
	if !q.queued[name] {
		q.queued[name] = true
		q.order = append(q.order, name)
	}
}

// take removes and returns up to n of the oldest.
func (q *queue) take(n int) []string {
	n = min(n, len(q.order))
	taken := slices.Clone(q.order[:n])
	q.order = q.order[n:]
	for _, name := range taken {
		delete(q.queued, name)
	}
	return taken
}

func (q *queue) drop(names []string) {
	before := len(q.queued)
	for _, name := range names {
		delete(q.queued, name)
	}
	if len(q.queued) < before {
		q.order = slices.DeleteFunc(q.order, func(name string) bool { return !q.queued[name] })
	}
}

func (q *queue) len() int { return len(q.order) }
