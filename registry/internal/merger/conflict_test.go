package merger_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/merger"
)

func named(name string) option {
	return func(ref *registry.Ref, s *registry.Service) {
		ref.Name, s.Hostnames = name, []string{name + ".a.svc.cluster.local"}
	}
}

func TestWhoTakesATCPPort(t *testing.T) {
	tcp := port(7000, registry.ProtocolTCP)
	db := func(id string, options ...option) object {
		return entry(id, id[2:]+".example.com", "192.0.2.1", append(options, tcp)...)
	}
	http := port(7000, registry.ProtocolHTTP)
	byHost := entry("b/named", extHost, "192.0.2.2", http)
	inRange := func(_ *registry.Ref, s *registry.Service) {
		s.Addresses = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	}
	everywhere := func(_ *registry.Ref, s *registry.Service) {
		s.Addresses = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
	}
	alias := func(_ *registry.Ref, s *registry.Service) {
		s.Resolution, s.AliasFor, s.Addresses = registry.ResolveAlias, extHost, nil
	}
	for name, c := range map[string]struct {
		objects []object
		want    []string
	}{
		"two headless Services have their pods' addresses": {[]object{web(inFile, headless, tcp), web(inFile, headless, tcp, named("queue"))}, nil},
		"a headless Service leaves the port to an entry":   {[]object{web(inFile, headless, tcp), db("a/one")}, nil},
		"an ExternalName Service takes no port":            {[]object{web(inFile, alias, tcp), db("a/one")}, nil},
		"two entries without addresses":                    {[]object{db("a/one"), db("b/two", oldest)}, []string{"one address-taken*"}},
		"0.0.0.0 is no address":                            {[]object{db("a/one", at("0.0.0.0")), db("b/two", oldest)}, []string{"one address-taken*"}},
		"every address is as none":                         {[]object{db("a/one", everywhere), db("b/two", oldest)}, []string{"one address-taken*"}},
		"two entries on one address":                       {[]object{db("a/one", at("240.0.0.1")), db("b/two", at("240.0.0.1"))}, []string{"two address-taken*"}},
		"two entries on two addresses":                     {[]object{db("a/one", at("240.0.0.1")), db("b/two", at("240.0.0.2"))}, nil},
		"no client sees both":                              {[]object{db("a/one", exportTo(".")), db("b/two", exportTo("."))}, nil},
		"a third namespace sees both":                      {[]object{db("a/one", exportTo("c")), db("b/two", exportTo(".", "c"))}, []string{"two address-taken*"}},
		"a private entry beats a younger public one":       {[]object{db("a/one"), db("b/two", exportTo("."), oldest)}, []string{"one address-taken*"}},
		"a Service's HTTP does not hold up a whole port":   {[]object{web(http), db("a/one")}, nil},
		"but it holds up a range":                          {[]object{web(http), db("a/one", inRange)}, []string{"one protocol-detection*"}},
		"an entry's HTTP holds up a whole port":            {[]object{byHost, db("a/one")}, []string{"one protocol-detection*"}},
		"but no single address":                            {[]object{byHost, db("a/one", at("240.0.0.1"))}, nil},
		"entries of one hostname share the port": {
			[]object{entry("a/one", extHost, "192.0.2.1", tcp), entry("a/two", extHost, "192.0.2.2", tcp)}, nil,
		},
		"a better entry of the same hostname hides no rival": {
			[]object{entry("a/first", extHost, "192.0.2.1", tcp, exportTo("b")), db("c/rival", exportTo(".")), entry("d/last", extHost, "192.0.2.2", tcp)},
			[]string{"last address-taken*", "last oldest-namespace*"},
		},
		"an entry that has lost its hostname takes no port": {
			[]object{web(), entry("a/squat", webHost, "192.0.2.1", tcp, oldest), db("b/two")}, []string{"squat kubernetes-first"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 {
				if got := newFixture(merger.Options{}, c.objects...).conflicts(); !slices.Equal(got, c.want) {
					t.Errorf("got %q, want %q", got, c.want)
				}
				slices.Reverse(c.objects)
			}
		})
	}
}

func TestANameThatCoversAServiceIsReportedOnlyWhereItMeetsIt(t *testing.T) {
	for _, c := range []struct {
		host     string
		options  []option
		reported bool
	}{
		{"*.a.svc.cluster.local", nil, true},
		{"*.a", nil, true},
		{"*", nil, true},
		{"*.b.svc.cluster.local", nil, false},
		{"*.a.svc.cluster.local", []option{port(81, registry.ProtocolHTTP)}, false},
		{"web", []option{exportTo("a")}, true},
		{"web", []option{exportTo(".")}, false},
	} {
		got := newFixture(merger.Options{}, web(), entry("b/wide", c.host, "192.0.2.1", c.options...)).conflicts()
		if slices.Equal(got, []string{"wide reserved-name*"}) != c.reported || !c.reported && got != nil {
			t.Errorf("%s: %q", c.host, got)
		}
	}
}

func TestACrowdedHostnameFollowsTheSameRule(t *testing.T) {
	namespaces := []string{"a", "b", "c", "d"}
	random := rand.New(rand.NewPCG(1, 2))
	plain, crowded := newFixture(merger.Options{}), newFixture(merger.Options{})
	crowded.CrowdEveryHostname()
	exports := [][]string{nil, nil, {"."}, {".", "b"}, {"c", "e"}, {"~"}}
	for step := range 1500 {
		export := exportTo(exports[random.IntN(len(exports))]...)
		id := fmt.Sprint(namespaces[random.IntN(len(namespaces))], "/entry", random.IntN(2))
		o := entry(id, []string{extHost, extHost, webHost}[random.IntN(3)], fmt.Sprint("192.0.2.", step%250), export, func(_ *registry.Ref, s *registry.Service) {
			s.Created, s.External = time.Unix(random.Int64N(3), 0), random.IntN(4) == 0
		})
		switch random.IntN(10) {
		case 0:
			o = web(export)
		case 1:
			o = other("consul", extHost, "192.0.2.251")
		case 2:
			at("10.96.0.1")(&o.ref, o.value.(*registry.Service))
		}
		if random.IntN(4) == 0 {
			o = gone(o)
		}
		plain.put(o)
		crowded.put(o)

		imported := namespaces[random.IntN(len(namespaces))]
		for _, namespace := range append(namespaces, "e", "") {
			for _, imports := range []func(string, string) bool{nil, func(from, _ string) bool { return from == imported || from == "infra" }} {
				for _, host := range []string{extHost, webHost} {
					client := merger.Client{Namespace: namespace, Imports: imports}
					if got, want := crowded.served(host, client), plain.served(host, client); got != want {
						t.Fatalf("step %d, %s from %q: got %q, want %q", step, host, namespace, got, want)
					}
				}
			}
		}
		// A definition that loses to several may be reported against any of them.
		if got, want := crowded.losers(), plain.losers(); !slices.Equal(got, want) {
			t.Fatalf("step %d: got %q, want %q", step, got, want)
		}
	}
}
