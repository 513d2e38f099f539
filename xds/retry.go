package xds

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/cespare/xxhash/v2"
)

const (
	// deltaFanOut is how many groups a rejected delta response is split into, and how many are sent
	// at once. A state-of-the-world client may merge its replies, so it gets halves, one at a time.
	deltaFanOut = 8
	// After every retryBurst rejected retries with no ACK between them, retries pause: for AckTimeout
	// at first, and then for twice as long each time.
	retryBurst        = 64
	maxPauseDoublings = 10
)

// retries is the queue of what must be sent again after a NACK.
type retries struct {
	groups      [][]string // of names; the last goes first, so that the search goes deep before it goes wide
	queuedNames int        // in groups, counting those that have been superseded since
	failures    int        // retries rejected since the last ACK
	pausedUntil time.Time
}

func (w *watch) fanOut() (groups, atOnce int) {
	if w.variant == Delta {
		return deltaFanOut, deltaFanOut
	}
	return 2, 1
}

// enqueue splits the suspects of a rejected response into groups to retry.
//
// Those that the client's message names go last. The others are then likely to be good, so they
// stay in one group, unless a retry has been rejected already.
func (w *watch) enqueue(suspects []string, message string, afterRetry bool) {
	words := wordsOf(message)
	var removed, named, others []string
	// In the order of their hashes, the faulty resources of one object are spread among the good.
	slices.SortFunc(suspects, func(a, b string) int { return cmp.Compare(xxhash.Sum64String(a), xxhash.Sum64String(b)) })
	for _, name := range suspects {
		switch _, exists := w.sent.Get(name); {
		case !exists:
			removed = append(removed, name)
		case words.has(name):
			named = append(named, name)
		default:
			others = append(others, name)
		}
	}
	others = append(removed, others...) // a new listener may need the address of a removed one

	parts, _ := w.fanOut()
	w.groups = slices.Insert(w.groups, 0, split(named, parts)...)
	if len(named) > 0 && !afterRetry {
		parts = 1
	}
	w.groups = append(w.groups, split(others, parts)...)
	if w.queuedNames += len(suspects); w.queuedNames > 2*len(w.unaccepted) {
		w.dropSuperseded()
	}
}

// wordsOf returns the words of a message, without the punctuation that clients put around a name.
func wordsOf(message string) nameSet {
	words := nameSet{}
	for word := range strings.FieldsFuncSeq(message, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',;()`, r) }) {
		words[strings.TrimRight(word, ":.")] = struct{}{}
	}
	return words
}

// split returns names in at most n groups, the first of them last.
func split(names []string, n int) [][]string {
	groups := slices.Collect(slices.Chunk(names, max(1, (len(names)+n-1)/n)))
	slices.Reverse(groups)
	return groups
}

// dropSuperseded keeps the queue in proportion to the resources, however often they change.
func (w *watch) dropSuperseded() {
	kept := nameSet{}
	for i, group := range w.groups {
		w.groups[i] = nil
		for _, name := range group {
			if w.isQueued(name) && !kept.has(name) {
				w.groups[i], kept[name] = append(w.groups[i], name), struct{}{}
			}
		}
	}
	w.groups = slices.DeleteFunc(w.groups, func(group []string) bool { return group == nil })
	w.queuedNames = len(kept)
}

func (w *watch) isQueued(name string) bool {
	u := w.unaccepted[name]
	return u != nil && u.state == stateQueued
}

// retryRejected counts a rejected retry, and starts a pause after a burst of them.
func (q *retries) retryRejected(now time.Time, firstPause time.Duration) {
	if q.failures++; q.failures%retryBurst == 0 {
		q.pausedUntil = now.Add(firstPause << min(q.failures/retryBurst-1, maxPauseDoublings))
	}
}

func (q *retries) resumeRetries() { q.failures, q.pausedUntil = 0, time.Time{} }

// unansweredRetries counts the retries that the client has yet to reply to.
func (w *watch) unansweredRetries() (count int) {
	for _, r := range w.unanswered {
		if r.retry {
			count++
		}
	}
	return count
}

func (w *watch) mayRetry(now time.Time) bool {
	if len(w.groups) == 0 || w.pausedUntil.After(now) {
		return false
	}
	if w.fullState {
		return len(w.unanswered) == 0 // else the retry would repeat those, and share their fate
	}
	_, atOnce := w.fanOut()
	return w.unansweredRetries() < atOnce
}

// nextRetry takes a group off the queue. The update is empty if all of it has been superseded.
func (w *watch) nextRetry() update {
	last := len(w.groups) - 1
	group := w.groups[last]
	w.groups, w.queuedNames = slices.Delete(w.groups, last, last+1), w.queuedNames-len(group)

	u := update{retry: true}
	for _, name := range group {
		if !w.isQueued(name) {
			continue
		}
		w.unaccepted[name].state = stateSent
		u.cause = u.cause.join(w.unaccepted[name].nack.Changed)
		if r, exists := w.sent.Get(name); exists {
			u.changed = append(u.changed, r)
		} else {
			u.removed = append(u.removed, name)
		}
	}
	return u
}
