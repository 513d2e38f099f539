package kubeclient

import (
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/transport"
)

// connectOnce holds requests back until the first has a connection, or has failed. Go dials for every
// request that finds none, and with HTTP/2 then keeps only one, so a start would cost a dozen TLS handshakes.
func connectOnce() transport.WrapperFunc {
	first := &firstRequest{connected: make(chan struct{})}
	first.release = sync.OnceFunc(func() { close(first.connected) })
	return func(next http.RoundTripper) http.RoundTripper { return &waitingTransport{first, next} }
}

// A firstRequest is shared by all the clients of one config.
type firstRequest struct {
	sent      atomic.Bool
	connected chan struct{}
	release   func()
}

type waitingTransport struct {
	first *firstRequest
	next  http.RoundTripper
}

// RoundTrip implements [http.RoundTripper].
func (t *waitingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.first.sent.CompareAndSwap(false, true) {
		defer t.first.release()
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { t.first.release() }}
		return t.next.RoundTrip(r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
	}
	select {
	case <-t.first.connected:
	case <-r.Context().Done(): // next reports that
	}
	return t.next.RoundTrip(r)
}

// WrappedRoundTripper lets client-go reach the transport, to close its idle connections.
func (t *waitingTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
