package consul_test

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/registry/consul"
)

// A meter stands between a source and Consul.
type meter struct {
	address            string
	connections, reads atomic.Int64 // opened in all; of single services
	refuseReads        atomic.Bool
}

func startMeter(t *testing.T, c *harness.Consul) *meter {
	m, proxy := new(meter), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: c.Address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("consistent") {
			t.Errorf("%s would accept an old answer", r.URL)
		}
		if strings.HasPrefix(r.URL.Path, "/v1/health/service/") {
			if m.reads.Add(1); m.refuseReads.Load() {
				http.Error(w, "rate limit exceeded", http.StatusTooManyRequests)
				return
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			m.connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	m.address = server.URL
	return m
}

func TestAThousandServicesStayWithinConsulsLimits(t *testing.T) {
	t.Parallel()
	const services = 1000
	c := harness.StartConsul(t, harness.ConsulOptions{})
	operations := []operation{setNode("a", "192.0.2.1")}
	for i := range services {
		name := fmt.Sprintf("s%d", i)
		operations = append(operations, setService("a", name, 80), setCheck("a", name, api.HealthPassing))
	}
	for batch := range slices.Chunk(operations, 64) {
		transact(t, c, batch...)
	}

	m, began := startMeter(t, c), time.Now()
	r := start(t, consul.Options{Address: m.address})
	if got := len(r.AwaitSynced(t).Records); got != services+1 { // with "consul" itself
		t.Fatalf("the first listing has %d services", got)
	}
	if got := m.reads.Load(); got != services+1 {
		t.Errorf("the first listing took %d reads, want one for each service", got)
	}
	t.Logf("the first listing took %s", time.Since(began))

	// Consul may record a change of health as a change of the service. Then the rest are read too,
	// but later, and at a bounded rate.
	before := m.reads.Load()
	transact(t, c, setCheck("a", "s500", api.HealthCritical))
	r.Await(t, "a failing check", has("s500", "!192.0.2.1"))
	t.Logf("a failing check took %d reads", m.reads.Load()-before)
	register(t, c, "b", "192.0.2.2", api.AgentService{Service: "new", Port: 80})
	r.Await(t, "a new service", has("new", "192.0.2.2"))
	register(t, c, "b", "192.0.2.2", api.AgentService{Service: "s7", Port: 80})
	r.Await(t, "an instance that no list shows", has("s7", "192.0.2.1", "192.0.2.2"))

	reads := m.reads.Load()
	if allowed := 1000 + 100*time.Since(began).Seconds(); float64(reads) > allowed {
		t.Errorf("%d reads in %s, want at most %.0f", reads, time.Since(began), allowed)
	}
	// Idle connections are renewed after a minute, which a loaded machine may reach.
	if got := m.connections.Load(); got > 2*7 {
		t.Errorf("%d connections were opened, want 7", got)
	}
	t.Logf("%d reads on %d connections in %s", reads, m.connections.Load(), time.Since(began))
}

func TestRefusedReadsAreRetriedAndLoseNothing(t *testing.T) {
	t.Parallel()
	c := harness.StartConsul(t, harness.ConsulOptions{})
	register(t, c, "a", "192.0.2.1", api.AgentService{Service: "kept", Port: 80})
	m := startMeter(t, c)
	r := start(t, consul.Options{Address: m.address})
	r.AwaitSynced(t)
	r.Always(has("kept", "192.0.2.1"))

	m.refuseReads.Store(true)
	register(t, c, "a", "192.0.2.1", api.AgentService{Service: "new", Port: 80})
	r.Await(t, "the refusal", degradedBy("429: rate limit exceeded; raise the agent's limits"))
	m.refuseReads.Store(false)
	r.Await(t, "the new service", has("new", "192.0.2.1"))
	r.Await(t, "recovery", healthy)
}

func TestAnotherServersAnswersAreNoCatalog(t *testing.T) {
	t.Parallel()
	for cause, handler := range map[string]http.HandlerFunc{
		"cannot read Consul's answer": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"answers 302":                 http.RedirectHandler("/login", http.StatusFound).ServeHTTP,
	} {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		if state := start(t, consul.Options{Address: server.URL}).Await(t, "the error", degradedBy(cause)); state.Synced {
			t.Errorf("%s: Synced was called", cause)
		}
	}
}
