package consul

import (
	"context"
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"
)

// A blocking query may return at once, again and again. As Consul advises, a small bucket of tokens
// bounds that without delaying a lone change.
const (
	watchInterval = 500 * time.Millisecond
	watchBurst    = 2
)

// An answer is one outcome of a blocking query.
type answer[T any] struct {
	list  T
	moved bool // something may have changed since the answer before, even if the list has not
	err   error
}

// watch repeats a blocking query until ctx ends.
func watch[T any](ctx context.Context, query func(context.Context, uint64) (T, uint64, error), answers chan<- answer[T]) {
	limiter := rate.NewLimiter(rate.Every(watchInterval), watchBurst)
	var (
		index uint64 // zero asks for an answer at once
		retry backoff
	)
	for limiter.Wait(ctx) == nil {
		list, next, err := query(ctx, index)
		if ctx.Err() != nil {
			return
		}
		select {
		case answers <- answer[T]{list: list, moved: next != index || next == 0, err: err}:
		case <-ctx.Done():
			return
		}
		switch next = max(next, 1); { // an index of zero would never block
		case err != nil:
			index = 0
			select {
			case <-time.After(retry.next()):
			case <-ctx.Done():
			}
		case next < index: // a snapshot was restored, or this is another cluster
			index, retry = 0, 0
		default:
			index, retry = next, 0
		}
	}
}

// A backoff is the latest pause after a failure. Zero means that there has been none.
type backoff time.Duration

func (b *backoff) next() time.Duration {
	const shortest, longest = 250 * time.Millisecond, 10 * time.Second
	pause := min(max(2*time.Duration(*b), shortest), longest)
	*b = backoff(pause)
	return pause/2 + rand.N(pause/2) // so that replicas spread out
}
