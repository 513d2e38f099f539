package xds

import (
	"sync/atomic"
	"time"
)

const (
	maxIdleWorkers = 256
	workerIdleTime = time.Second
)

// workers run a server's short jobs, each at once. A goroutine that has done one waits a little for
// another, since growing a new stack is a good part of what a small push costs.
type workers struct {
	jobs    chan func()
	stopped chan struct{}
	idle    atomic.Int32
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
	var timeout *time.Timer // in a burst, most workers never wait
	for job != nil {
		job()
		job = nil
		if w.idle.Add(1) <= maxIdleWorkers {
			if timeout == nil {
				timeout = time.NewTimer(workerIdleTime)
			}
			job = w.next(timeout)
		}
		w.idle.Add(-1)
	}
}

// next returns nil if the goroutine should end.
func (w *workers) next(timeout *time.Timer) (job func()) {
	timeout.Reset(workerIdleTime)
	select {
	case job = <-w.jobs:
	case <-timeout.C:
	case <-w.stopped:
	}
	return job
}
