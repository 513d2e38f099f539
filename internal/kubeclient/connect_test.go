package kubeclient

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

const clients = 12

// getAtOnce has each of some clients of one config send a request, and returns how many failed.
func getAtOnce(t *testing.T, server *httptest.Server) int {
	config := Tune(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true, ServerName: t.Name()}})
	var running sync.WaitGroup
	var failed atomic.Int32
	for range clients {
		client, err := rest.HTTPClientFor(config)
		if err != nil {
			t.Fatal(err)
		}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, http.NoBody)
		if err != nil {
			t.Fatal(err)
		}
		running.Go(func() {
			if response, err := client.Do(request); err != nil {
				failed.Add(1)
			} else {
				_ = response.Body.Close()
			}
		})
	}
	running.Wait()
	return int(failed.Load())
}

func TestTheFirstRequestsShareAConnectionAndWaitForNoAnswer(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(clients)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	}))
	var connections atomic.Int32
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	if failed := getAtOnce(t, server); failed > 0 || connections.Load() != 1 {
		t.Errorf("%d requests failed, over %d connections; want none, over 1", failed, connections.Load())
	}
}

func TestAFirstRequestThatFailsReleasesTheOthers(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	server.Close()
	if failed := getAtOnce(t, server); failed != clients {
		t.Errorf("%d of %d requests failed", failed, clients)
	}
}
