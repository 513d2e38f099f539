package controller

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
)

const (
	firstRetry = 20 * time.Millisecond
	maxRetry   = 8 * time.Second
	// attemptTimeout leaves room for slow admission webhooks, and frees a worker from a dead connection.
	attemptTimeout = 30 * time.Second
	// reportEvery spaces out the log lines of a key that keeps failing, in attempts.
	reportEvery = 32
)

// A Queue holds one term's keys to reconcile. A key is in it at most once, and with at most one worker.
type Queue[K comparable] struct {
	keys     workqueue.TypedRateLimitingInterface[K]
	reporter *Reporter
}

// NewQueue returns an empty queue, which must be closed.
func NewQueue[K comparable](reporter *Reporter) *Queue[K] {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, maxRetry)
	return &Queue[K]{keys: workqueue.NewTypedRateLimitingQueue(backoff), reporter: reporter}
}

// Add asks for a key to be reconciled. It never blocks.
func (q *Queue[K]) Add(key K) { q.keys.Add(key) }

// AddAfter is Add with a delay.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) { q.keys.AddAfter(key, delay) }

// Close drops the keys that are waiting for their delay, and refuses new ones.
func (q *Queue[K]) Close() { q.keys.ShutDown() }

// Work reconciles keys until the term ends, and returns once every worker has. A key that fails is
// tried again without limit.
func (q *Queue[K]) Work(term context.Context, workers int, reconcile func(context.Context, K) error) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for {
				key, closed := q.keys.Get()
				if closed || term.Err() != nil { // a closed queue still hands out what it holds
					return
				}
				q.attempt(term, key, reconcile)
			}
		})
	}
	<-term.Done()
	q.Close()
	running.Wait()
}

func (q *Queue[K]) attempt(term context.Context, key K, reconcile func(context.Context, K) error) {
	defer q.keys.Done(key)
	ctx, cancel := context.WithTimeout(term, attemptTimeout)
	defer cancel()
	err := reconcile(ctx, key)
	if err == nil || term.Err() != nil {
		q.keys.Forget(key)
		return
	}
	attempts := q.keys.NumRequeues(key) + 1
	q.keys.AddRateLimited(key)

	// A cache that is a moment behind is routine. One that stays behind is not.
	outdated := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	if !outdated {
		q.reporter.failures.Inc()
	}
	if attempts%reportEvery == 0 || attempts == 1 && !outdated {
		q.reporter.Logger.Warn("cannot reconcile, and will keep trying", "object", key, "attempts", attempts, "error", err)
	}
}
