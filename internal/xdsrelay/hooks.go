package xdsrelay

import "context"

// Hooks are the calls on a stream that only relays need. They are no part of package xds's public API, so a
// provider finds them in the context of Attach.
type Hooks interface {
	// Relay says that the client is a relay. It orders the updates by itself, so it is sent all types of a change
	// at once. It acknowledges when its proxy has, and reports that proxy's rejections, which are shown as its own.
	// Relay may be called only during Attach. It fails unless the stream is a delta one.
	Relay() error
	// OnProgress has f called whenever the client may have caught up with something: after each request, and
	// after each push. Calls may overlap, and may come after detach. OnProgress may be called only during Attach.
	OnProgress(f func())
	// VerdictOn returns the client's on one resource of the latest snapshot.
	VerdictOn(typeURL, name string) Verdict
}

// A Verdict is a client's reply to one resource. It is zero until there is one.
type Verdict struct {
	Accepted bool
	Nack     *Nack // set only once the fault is known to be in that very resource
}

type hooksKey struct{}

// WithHooks returns the context for a stream's Attach.
func WithHooks(ctx context.Context, hooks Hooks) context.Context {
	return context.WithValue(ctx, hooksKey{}, hooks)
}

// HooksFrom returns those of the stream whose Attach was given ctx.
func HooksFrom(ctx context.Context) Hooks { return ctx.Value(hooksKey{}).(Hooks) }
