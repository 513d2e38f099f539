package traffic

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func trafficPolicy(settings string) object {
	return destinationRule("{host: echo, trafficPolicy: {" + settings + "}}")
}

func TestSimpleBalancers(t *testing.T) {
	for _, balancer := range []string{"simple: RANDOM", "simple: LEAST_REQUEST", "simple: LEAST_CONN", "warmup: {duration: 1m, aggression: 2}"} {
		t.Run(balancer, func(t *testing.T) {
			serve(t, trafficPolicy("loadBalancer: {"+balancer+"}")).withEachClient(t, func(t *testing.T, call client) {
				awaitAll(t, call(), "v1", "v2", "v3")
			})
		})
	}
}

// inOneZone puts every backend beside the client, since gRPC picks a zone before it picks a backend.
func (s *service) inOneZone() *service {
	for i := range s.backends {
		s.backends[i].locality = "west/a"
	}
	return s
}

func TestRoundRobin(t *testing.T) {
	s := newService(t).inOneZone()
	s.apply(t, trafficPolicy("loadBalancer: {simple: ROUND_ROBIN}"))
	s.withEachClient(t, func(t *testing.T, call client) {
		awaitAll(t, call(), "v1", "v2", "v3")
		var order []string
		for i := range 30 {
			if order = append(order, reply(t, call()).Name); i >= 3 && order[i] != order[i-3] {
				t.Fatalf("backends answered out of turn: %v", order)
			}
		}
	})
}

func TestPassthroughBalancer(t *testing.T) {
	s := serve(t, trafficPolicy("loadBalancer: {simple: PASSTHROUGH}"))
	reaches(t, s.call(echo.Request{Address: harness.HostPort(s.backends[1].ip, httpPort)}), "v2")
}

// sticks checks that each key has its backend, and that not all have the same.
func sticks(t *testing.T, withKey func(key string) echo.Call) {
	t.Helper()
	reached := map[string]bool{}
	for i := 0; i < 3 || len(reached) < 2; i++ {
		if i == 50 {
			t.Fatalf("every key leads to %v", reached)
		}
		call := withKey(fmt.Sprint("user-", i))
		name := reply(t, call).Name
		reaches(t, call, name)
		reached[name] = true
	}
}

func hashing(t *testing.T, hash string) *service {
	t.Helper()
	return serve(t, trafficPolicy("loadBalancer: {consistentHash: {"+hash+"}}"))
}

func TestHashOfHeader(t *testing.T) {
	for _, algorithm := range []string{"", "ringHash: {minimumRingSize: 5000}", "maglev: {tableSize: 251}"} {
		t.Run(algorithm, func(t *testing.T) {
			hashing(t, "httpHeaderName: User, "+algorithm).withEachClient(t, func(t *testing.T, call client) {
				sticks(t, func(key string) echo.Call { return call("user", key) })
			})
		})
	}
}

func TestHashOfQueryParameter(t *testing.T) {
	s := hashing(t, "httpQueryParameterName: user")
	sticks(t, func(key string) echo.Call { return s.get("/?user=" + key) })
}

func TestHashOfCookie(t *testing.T) {
	s := hashing(t, "httpCookie: {name: session, ttl: 1h, path: /shop, attributes: [{name: SameSite, value: Lax}]}")
	first := reply(t, s.get("/"))
	cookie, err := http.ParseSetCookie(first.ResponseHeader.Get("Set-Cookie"))
	harness.Must(t, err)
	equal(t, "cookie", fmt.Sprint(cookie.Name, cookie.Path, cookie.MaxAge, cookie.SameSite), fmt.Sprint("session", "/shop", 3600, http.SameSiteLaxMode))
	reaches(t, s.get("/", "Cookie", "session="+cookie.Value), first.Name)
	sticks(t, func(key string) echo.Call { return s.get("/", "Cookie", "session="+key) })
}

func TestHashOfSource(t *testing.T) {
	s := hashing(t, "useSourceIp: true")
	overTCP := s.call(echo.Request{Protocol: echo.TCP})
	harness.Eventually(t, "the TCP listener", func() error {
		_, err := overTCP.Once(t.Context())
		return err
	})
	for _, call := range []echo.Call{s.get("/"), overTCP, s.proxyless(t)} {
		reaches(t, call, reply(t, call).Name)
	}
}

func TestPolicyOfPortsAndSubsets(t *testing.T) {
	hashOf := func(name string) string { return "loadBalancer: {consistentHash: {httpHeaderName: " + name + "}}" }
	onPorts := func(settings string) string {
		return strings.ReplaceAll("portLevelSettings: [{port: {number: 8080}, *}, {port: {number: 9090}, *}]", "*", settings)
	}
	for name, c := range map[string]struct{ top, subset string }{
		"inherited":        {top: hashOf("user")},
		"port over top":    {top: hashOf("other") + ", " + onPorts(hashOf("user"))},
		"subset over port": {top: onPorts(hashOf("other")), subset: hashOf("user")},
		"port of a subset": {subset: hashOf("other") + ", " + onPorts(hashOf("user"))},
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, routing("\n\thttp: [{"+to("all")+"}]"),
				destinationRule("{host: echo, trafficPolicy: {"+c.top+"}, subsets: [{name: all, trafficPolicy: {"+c.subset+"}}]}"),
			).withEachClient(t, func(t *testing.T, call client) {
				sticks(t, func(key string) echo.Call { return call("user", key) })
			})
		})
	}
}
