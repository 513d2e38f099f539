package xds

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxIdleWorkers = 256
	workerIdleTime = 3 * time.Second
)

// workers run a server's short jobs, each at once. A goroutine that has done one waits a little for
// another, since growing a new stack is a good part of what a small push costs.
type workers struct {
	jobs    chan func()
	stopped chan struct{}
	idle    atomic.Int32

	mu      sync.Mutex
	timeout chan struct{} // nil while no timer runs
}

func newWorkers() *workers { return &workers{jobs: make(chan func()), stopped: make(chan struct{})} }

func (w *workers) run(job func()) {
	select {
	case w.jobs <- job:
	default:
		go w.work(job)
	}
}

func (w *workers) work(job func()) {
	for job != nil {
		job()
		job = w.next()
	}
}

// next returns nil if the goroutine should end.
func (w *workers) next() (job func()) {
	defer w.idle.Add(-1)
	if w.idle.Add(1) > maxIdleWorkers {
		return nil
	}
	select {
	case job = <-w.jobs:
	case <-w.idleTimeout():
	case <-w.stopped:
	}
	return job
}

// idleTimeout is one for all who wait. Timers of their own would wake an idle server once for each.
func (w *workers) idleTimeout() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timeout == nil {
		w.timeout = make(chan struct{})
		time.AfterFunc(workerIdleTime, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			close(w.timeout)
			w.timeout = nil
		})
	}
	return w.timeout
}
