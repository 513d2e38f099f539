package echo

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	loadInterval = 10 * time.Millisecond
	errorsKept   = 5
)

// Tally counts the requests that a Load has finished.
type Tally struct {
	Sent, Failed int
	ByBackend    map[string]int
	FirstErrors  []string
}

// Load repeats a call, one at a time and at most 100 times a second. The zero value is ready.
type Load struct {
	mu    sync.Mutex
	tally Tally
}

// Run returns when ctx has ended and the request under way has too.
func (l *Load) Run(ctx context.Context, call Call) {
	pace := time.NewTicker(loadInterval)
	defer pace.Stop()
	for ctx.Err() == nil {
		l.record(call.Once(context.WithoutCancel(ctx)))
		<-pace.C
	}
}

func (l *Load) record(reply Reply, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.Sent++
	if err != nil {
		if l.tally.Failed++; l.tally.Failed <= errorsKept {
			l.tally.FirstErrors = append(l.tally.FirstErrors, time.Now().Format("15:04:05.000 ")+err.Error())
		}
		return
	}
	if l.tally.ByBackend == nil {
		l.tally.ByBackend = map[string]int{}
	}
	l.tally.ByBackend[reply.Name]++
}

// Tally returns the totals so far.
func (l *Load) Tally() Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	tally := l.tally
	tally.ByBackend, tally.FirstErrors = maps.Clone(tally.ByBackend), slices.Clone(tally.FirstErrors)
	return tally
}
