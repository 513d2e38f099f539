package mesh

import "sync"

// A queue runs jobs one at a time, in order. The zero queue is ready for use.
//
// When thousands of proxies connect at once, they wait here and not on the mesh's lock. A change then
// waits for one of them instead of all, and one goroutine grows the deep stack that a derivation needs.
type queue struct {
	mu      sync.Mutex
	busy    bool
	waiting []func()
}

// do returns once job has run.
func (q *queue) do(job func()) {
	done := make(chan struct{})
	q.mu.Lock()
	q.waiting = append(q.waiting, func() { job(); close(done) })
	if !q.busy {
		q.busy = true
		go q.drain()
	}
	q.mu.Unlock()
	<-done
}

func (q *queue) drain() {
	for job := q.next(); job != nil; job = q.next() {
		job()
	}
}

// next returns nil, and leaves the queue idle, if no job waits.
func (q *queue) next() (job func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.busy = len(q.waiting) > 0; q.busy {
		job, q.waiting[0] = q.waiting[0], nil
		q.waiting = q.waiting[1:]
	}
	return job
}
