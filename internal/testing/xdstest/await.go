package xdstest

import (
	"errors"
	"slices"
	"testing"
	"time"
)

// patience only ever elapses on a failure, so a loaded machine must not be able to use it up.
const patience = 2 * time.Minute

type goal struct {
	met     func(Config) bool
	reached chan<- time.Time
}

// When returns a channel that gets the time at which the client is first complete and what it holds
// meets a condition. Complete means that each type has been answered on the current stream, nothing
// that a held resource refers to is outstanding, and no cluster is warming.
//
// The condition runs under the client's lock, and must not keep its argument. Nil means none.
func (c *Client) When(condition func(Config) bool) <-chan time.Time {
	reached := make(chan time.Time, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.goals = append(c.goals, goal{condition, reached})
	c.checkGoals()
	return reached
}

func (c *Client) checkGoals() {
	if len(c.goals) == 0 || c.proxy.incomplete() != nil {
		return
	}
	c.goals = slices.DeleteFunc(c.goals, func(g goal) bool {
		met := g.met == nil || g.met(c.proxy.held)
		if met {
			g.reached <- time.Now()
		}
		return met
	})
}

// Incomplete returns something that keeps the client from being complete, or nil.
func (c *Client) Incomplete() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.proxy.incomplete()
}

// Await waits until the client is complete, as When defines it, and check returns nil.
func (c *Client) Await(t testing.TB, what string, check func(Config) error) {
	t.Helper()
	select {
	case <-c.When(func(held Config) bool { return check(held) == nil }):
	case <-time.After(patience):
		c.mu.Lock()
		err := errors.Join(check(c.proxy.held), c.proxy.incomplete(), c.violation, c.stats.LastError)
		c.mu.Unlock()
		t.Fatalf("client %s, waiting for %s: %v", c.options.Node.GetId(), what, err)
	}
}

// AwaitComplete waits until the client is complete, and returns what it holds.
func (c *Client) AwaitComplete(t testing.TB) Config {
	t.Helper()
	c.Await(t, "its configuration", func(Config) error { return nil })
	return c.Held()
}

// AwaitEqual waits until the client holds exactly want.
func (c *Client) AwaitEqual(t testing.TB, want Config) {
	t.Helper()
	c.Await(t, "the expected configuration", func(held Config) error { return held.Diff(want) })
}

// AwaitResource waits until the client holds a resource whose encoding contains each of the texts.
func (c *Client) AwaitResource(t testing.TB, typeURL, name string, texts ...string) {
	t.Helper()
	c.Await(t, shortType(typeURL)+" "+name, func(held Config) error {
		if !held.Has(typeURL, name, texts...) {
			return errors.New("it is absent, or lacks a text")
		}
		return nil
	})
}

// Fetch returns what a new client is sent.
func Fetch(t testing.TB, options Options) Config {
	t.Helper()
	c := Connect(t, options)
	defer c.stop()
	return c.AwaitComplete(t)
}
