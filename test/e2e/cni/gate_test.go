package cni_test

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// A gate stands between a node and the API server, to cut the way or to hold things up on it.
type gate struct {
	*harness.Relay
	watches sync.RWMutex // locked while the node's caches are to lag
	// intercept, if set, serves each request, and may pass it on.
	intercept atomic.Pointer[func(w http.ResponseWriter, r *http.Request, server http.Handler)]
}

func startGate(t testing.TB, api *harness.APIServer) *gate {
	g := &gate{}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(api.Config))
	harness.Must(t, err)
	quiet := log.New(io.Discard, "", 0)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: api.Address})
	proxy.Transport, proxy.FlushInterval, proxy.ErrorLog = transport, -1, quiet
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.URL.Query().Has("watch") {
			response.Body = heldBody{response.Body, &g.watches}
		}
		return nil
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := g.intercept.Load(); intercept != nil {
			(*intercept)(w, r, proxy)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	certificate, err := tls.LoadX509KeyPair(api.CAFile, strings.TrimSuffix(api.CAFile, ".crt")+".key")
	harness.Must(t, err)
	server.TLS, server.EnableHTTP2, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}}, true, quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	g.Relay = harness.StartRelay(t, server.Listener.Addr().String())
	return g
}

// lag keeps watch events from the node until the returned function is called.
func (g *gate) lag(t testing.TB) (catchUp func()) {
	g.watches.Lock()
	catchUp = sync.OnceFunc(g.watches.Unlock)
	t.Cleanup(catchUp)
	return catchUp
}

type heldBody struct {
	io.ReadCloser
	hold *sync.RWMutex
}

func (b heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.hold.RLock()
	defer b.hold.RUnlock()
	return n, err
}
