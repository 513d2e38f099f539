package merger_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/merger"
)

const theService = "a/web 80@10.96.0.1=10.1.0.1"

// byNamespace is what the clients of some namespaces get.
type byNamespace map[string]string

func TestWhoOwnsAHostname(t *testing.T) {
	dns := func(_ *registry.Ref, s *registry.Service) { s.Resolution = registry.ResolveDNS }
	for name, c := range map[string]struct {
		objects   []object
		host      string
		want      byNamespace
		conflicts []string
	}{
		"an older entry does not keep a Service's name, even for its own neighbours": {
			[]object{entry("b/squat", webHost, "192.0.2.1"), web(), webEndpoints}, webHost,
			byNamespace{"a": theService, "b": theService, "c": theService}, []string{"squat kubernetes-first"},
		},
		"an entry beside the Service adds no endpoint or port": {
			[]object{web(), webEndpoints, entry("a/same", webHost, "192.0.2.1"), entry("a/more", webHost, "192.0.2.2", port(81, registry.ProtocolHTTP))}, webHost,
			byNamespace{"a": theService}, []string{"more kubernetes-first", "same kubernetes-first"},
		},
		"a private Service still reserves its name": {
			[]object{web(exportTo(".")), webEndpoints, entry("b/squat", webHost, "192.0.2.1")}, webHost,
			byNamespace{"a": theService, "b": "", "c": ""}, []string{"squat kubernetes-first"},
		},
		"only an entry of its own namespace stands in for a private Service, without its pods": {
			[]object{web(exportTo(".")), webEndpoints, entry("a/public", webHost, "192.0.2.1"), entry("b/squat", webHost, "192.0.2.2", oldest)}, webHost,
			byNamespace{"a": theService, "b": "a/public 80=192.0.2.1"}, []string{"public kubernetes-first*", "squat kubernetes-first"},
		},
		"an entry cannot take a short name": {
			[]object{web(), entry("b/short", "web.a", "192.0.2.1")}, "web.a", byNamespace{"a": "", "b": ""}, []string{"short reserved-name"},
		},
		"a bare name is the Service's only in its own namespace": {
			[]object{web(), entry("b/bare", "web", "192.0.2.1")}, "web", byNamespace{"a": "", "b": "b/bare 80=192.0.2.1"}, []string{"bare reserved-name*"},
		},
		"an entry cannot take a headless Service's pod name": {
			[]object{web(headless), entry("b/pod", "web-0."+webHost, "192.0.2.1")}, "web-0." + webHost, byNamespace{"b": ""}, []string{"pod reserved-name"},
		},
		"an entry cannot take a ClusterIP as its host": {
			[]object{web(), entry("b/ip", "10.96.0.1", "192.0.2.1")}, "10.96.0.1", byNamespace{"b": ""}, []string{"ip reserved-name"},
		},
		"an HTTP port that loses its address is still reached by name": {
			[]object{web(), entry("b/ip", extHost, "192.0.2.1", at("10.96.0.1"))}, extHost,
			byNamespace{"b": "b/ip 80=192.0.2.1"}, []string{"ip reserved-address*"},
		},
		"a TCP port that loses its only address is dropped, not widened": {
			[]object{web(), entry("b/ip", extHost, "192.0.2.1", at("10.96.0.1"), port(5432, registry.ProtocolTCP))}, extHost,
			byNamespace{"b": "b/ip"}, []string{"ip reserved-address*"},
		},
		"a range over a ClusterIP is reported": {
			[]object{web(), entry("b/range", extHost, "192.0.2.1", at("10.96.0.0/12"))}, extHost,
			byNamespace{"b": "b/range 80@10.96.0.0/12=192.0.2.1"}, []string{"range reserved-address*"},
		},
		"each namespace takes its own entry, and the others the oldest": {
			[]object{entry("a/one", extHost, "192.0.2.1"), entry("b/two", extHost, "192.0.2.2", oldest)}, extHost,
			byNamespace{"a": "a/one 80=192.0.2.1", "b": "b/two 80=192.0.2.2", "c": "b/two 80=192.0.2.2"},
			[]string{"one oldest-namespace*", "two oldest-namespace*"},
		},
		"entries of equal age go by namespace": {
			[]object{entry("b/two", extHost, "192.0.2.2"), entry("a/one", extHost, "192.0.2.1")}, extHost,
			byNamespace{"c": "a/one 80=192.0.2.1"}, []string{"one oldest-namespace*", "two oldest-namespace*"},
		},
		"private entries do not conflict": {
			[]object{entry("a/one", extHost, "192.0.2.1", exportTo(".")), entry("b/two", extHost, "192.0.2.2", exportTo("."))}, extHost,
			byNamespace{"a": "a/one 80=192.0.2.1", "b": "b/two 80=192.0.2.2", "c": ""}, nil,
		},
		"entries of one namespace merge, each endpoint on its own ports": {
			[]object{entry("a/one", extHost, "192.0.2.1"), entry("a/two", extHost, "192.0.2.2", port(81, registry.ProtocolHTTP))}, extHost,
			byNamespace{"c": "a/one+a/two 80=192.0.2.1 81=192.0.2.2"}, nil,
		},
		"entries that share a host keep both their addresses": {
			[]object{entry("a/one", extHost, "192.0.2.1", at("240.0.0.1")), entry("a/two", extHost, "192.0.2.2", at("240.0.0.2"))}, extHost,
			byNamespace{"c": "a/one+a/two 80@240.0.0.1@240.0.0.2=192.0.2.1=192.0.2.2"}, nil,
		},
		"an entry that cannot merge loses to the older": {
			[]object{entry("a/one", extHost, "db.internal", dns), entry("a/two", extHost, "192.0.2.2", oldest)}, extHost,
			byNamespace{"a": "a/two 80=192.0.2.2"}, []string{"one cannot-merge"},
		},
		"other registries come after entries": {
			[]object{other("consul", extHost, "192.0.2.1"), entry("a/one", extHost, "192.0.2.2", exportTo("."))}, extHost,
			byNamespace{"a": "a/one 80=192.0.2.2", "b": "infra/consul 80=192.0.2.1"}, []string{"consul registry-order*"},
		},
		"other registries go in their configured order": {
			[]object{other("eureka", extHost, "192.0.2.2"), other("consul", extHost, "192.0.2.1")}, extHost,
			byNamespace{"a": "infra/consul 80=192.0.2.1"}, []string{"eureka registry-order"},
		},
		"a cluster's Service outranks one in a file": {
			[]object{web(inFile), slice("files", "web-1", registry.Member{Address: "192.0.2.1"}), web(), webEndpoints}, webHost,
			byNamespace{"a": theService}, []string{"web cluster-before-file"},
		},
		"the first cluster decides where a Service is exported": {
			[]object{web(exportTo(".")), webEndpoints, web(in("east"))}, webHost, byNamespace{"b": ""}, []string{"web kubernetes-first*"},
		},
		"one Service in several clusters pools endpoints and unites ports": {
			[]object{
				web(in("east"), at("10.97.0.1")), slice("east", "web-1", registry.Member{Address: "10.2.0.1"}), web(), webEndpoints,
				web(in("west"), port(81, registry.ProtocolHTTP)), slice("west", "web-1", registry.Member{Address: "10.3.0.1"}),
			}, webHost,
			byNamespace{"a": "a/web+a/web+a/web 80@10.96.0.1=10.1.0.1=10.2.0.1 81@10.96.0.1=10.3.0.1"}, []string{"web port-clash*", "web port-clash*"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 {
				f := newFixture(merger.Options{}, c.objects...)
				for namespace, want := range c.want {
					f.expect(t, c.host, namespace, want)
				}
				if got := f.conflicts(); !slices.Equal(got, c.conflicts) {
					t.Errorf("conflicts: got %q, want %q", got, c.conflicts)
				}
				slices.Reverse(c.objects)
			}
		})
	}
}

func TestTheLoserReturnsWhenTheWinnerGoes(t *testing.T) {
	f := newFixture(merger.Options{}, entry("b/squat", webHost, "192.0.2.1"))
	f.put(web(), webEndpoints)
	f.expect(t, webHost, "b", theService)
	f.put(gone(web()))
	f.expect(t, webHost, "b", "b/squat 80=192.0.2.1")
	if got := f.conflicts(); got != nil {
		t.Errorf("conflicts remain: %q", got)
	}
}

func TestARivalDoesNotReplaceAServiceThatIsNotImported(t *testing.T) {
	f := newFixture(merger.Options{}, web(), entry("b/squat", webHost, "192.0.2.1"))
	onlyOwn := merger.Client{Namespace: "b", Imports: func(namespace, _ string) bool { return namespace == "b" }}
	if got := f.served(webHost, onlyOwn); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestALoserAddsNoIdentity(t *testing.T) {
	forged := func(_ *registry.Ref, s *registry.Service) {
		s.SubjectAltNames, s.Endpoints[0].ServiceAccount = []string{"spiffe://elsewhere"}, "intruder"
	}
	f := newFixture(merger.Options{}, web(), webEndpoints, workload(registry.KindPod, "server", "10.1.0.1", "web"), entry("a/same", webHost, "192.0.2.1", forged))
	f.graph.Query(func(c *incr.Ctx) {
		got := f.Identities(c, f.Resolve(c, webHost, merger.Client{}))
		if !slices.Equal(got.ServiceAccounts, []string{"server"}) || got.SubjectAltNames != nil {
			t.Errorf("identities: %+v", got)
		}
	})
}

func TestALoserGivesItsWorkloadsNoInboundPort(t *testing.T) {
	pod := workload(registry.KindPod, "server", "10.1.0.1", "web")
	f := newFixture(merger.Options{}, web(selecting("web")), entry("a/same", webHost, "", selecting("web"), port(81, registry.ProtocolTCP)))
	f.graph.Query(func(c *incr.Ctx) {
		got := f.ServedPorts(c, &merger.Workload{Ref: pod.ref, Workload: pod.value.(*registry.Workload)})
		if want := []merger.ServedPort{{Number: 80, ServicePort: 80, Protocol: registry.ProtocolHTTP, Hostname: webHost}}; !slices.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestANamespaceOutsideTheSelectorsReservesNothing(t *testing.T) {
	namespace := func(name, mesh string) object {
		return object{registry.Ref{Source: local, Kind: registry.KindNamespace, Name: name}, &registry.Namespace{Labels: registry.Labels{"mesh": mesh}}}
	}
	f := newFixture(merger.Options{Selects: func(labels registry.Labels) bool { return labels["mesh"] == "on" }},
		namespace("a", "off"), namespace("b", "on"), web(), webEndpoints, entry("b/free", webHost, "192.0.2.1"))
	f.expect(t, webHost, "b", "b/free 80=192.0.2.1")
	f.put(namespace("a", "on"))
	f.expect(t, webHost, "b", theService)
}

func TestAliasesAreFollowedUpToALimit(t *testing.T) {
	f, target := newFixture(merger.Options{}, web()), webHost
	for length := 1; length <= 8; length++ {
		name := "alias" + strconv.Itoa(length)
		f.put(web(func(ref *registry.Ref, s *registry.Service) {
			ref.Name, *s = name, registry.Service{Class: s.Class, Hostnames: []string{name + ".a.svc.cluster.local"}, Resolution: registry.ResolveAlias, AliasFor: target}
		}))
		target = name + ".a.svc.cluster.local"
		f.graph.Query(func(c *incr.Ctx) {
			if s := f.ResolveTarget(c, target, merger.Client{}); (s != nil && s.Hostname == webHost) != (length <= 7) {
				t.Errorf("a chain of %d leads to %v", length, s)
			}
		})
	}
}
