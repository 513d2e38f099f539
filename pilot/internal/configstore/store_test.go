package configstore_test

import (
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A toy is the spec of a kind that the store has never heard of.
type toy struct {
	hosts  []string
	attach configstore.Attachment
	parent string
}

type fixture struct {
	*configstore.Store
	graph *incr.Graph
}

// newFixture returns a store whose mesh leaves out the namespaces that have any label.
func newFixture() fixture {
	g := new(incr.Graph)
	services := aggregate.New(g, aggregate.Options{Domain: "cluster.local", LocalCluster: "local", Selects: func(l registry.Labels) bool { return len(l) == 0 }})
	f := fixture{configstore.New(g, meshconfig.Default("root", "cluster.local"), services), g}
	for _, name := range []string{"root", "a", "b"} {
		f.label(name, nil)
	}
	return f
}

func (f fixture) label(namespace string, labels registry.Labels) {
	f.Registry.Put(registry.Ref{Source: "local", Kind: registry.KindNamespace, Name: namespace}, &registry.Namespace{Labels: labels})
}

func refOf(namespace, name string) registry.Ref {
	return registry.Ref{Source: "local", Kind: "Toy", Namespace: namespace, Name: name}
}

// put stores a toy. All are of one age, so their names decide which counts as the older.
func (f fixture) put(namespace, name string, spec toy) {
	kind := &configstore.Kind[toy]{
		Validate: func(validate.Field) (toy, bool) { return spec, true },
		Hosts: func(_ *meshconfig.Config, o *configstore.Object[toy]) (keys []configstore.HostKey) {
			for _, host := range o.Spec.hosts {
				keys = append(keys, configstore.HostKey{Host: host, Partition: o.Namespace})
			}
			return keys
		},
		Attachment: func(t toy) configstore.Attachment { return t.attach },
		Keys:       func(o *configstore.Object[toy]) []configstore.Key { return []configstore.Key{{Name: o.Spec.parent}} },
		Check:      configstore.CheckOldestWins[toy],
	}
	var object kinds.Object
	object.Meta.Namespace, object.Meta.Name = namespace, name
	value, _ := kind.Reader("cluster.local").Convert(object)
	f.Put(refOf(namespace, name), value)
}

// A lookup is a query that is kept up to date, and counts how often it ran.
type lookup struct {
	fixture
	names []string
	runs  int
}

func (f fixture) watch(find func(*incr.Ctx) []*configstore.Object[toy]) *lookup {
	l := &lookup{fixture: f}
	f.graph.Watch(func(c *incr.Ctx) {
		l.names = nil
		l.runs++
		for _, o := range find(c) {
			l.names = append(l.names, o.Name)
		}
	})
	return l
}

func (l *lookup) want(t *testing.T, runs int, names ...string) {
	t.Helper()
	l.graph.Settle()
	if l.runs != runs || !slices.Equal(l.names, names) {
		t.Errorf("found %q in %d runs, want %q in %d", l.names, l.runs, names, runs)
	}
}

func selecting(labels registry.Labels) toy {
	return toy{attach: configstore.Attachment{Selector: labels}}
}

func TestForHostRanksBySpecificityAndIgnoresOtherHosts(t *testing.T) {
	f := newFixture()
	for name, host := range map[string]string{"all": "*", "wide": "*.com", "close": "*.shop.com", "exact": "cart.shop.com", "other": "*.bank.com"} {
		f.put("a", name, toy{hosts: []string{host}})
	}
	l := f.watch(func(c *incr.Ctx) (found []*configstore.Object[toy]) {
		for _, match := range configstore.ForHost[toy](f.Host(c, "cart.shop.com"), "a") {
			found = append(found, match.Object)
		}
		return found
	})
	l.want(t, 1, "exact", "close", "wide", "all")

	f.put("a", "other", toy{hosts: []string{"*.bank.com", "till.shop.com"}})
	f.put("b", "elsewhere", toy{hosts: []string{"cart.shop.com"}})
	l.want(t, 1, "exact", "close", "wide", "all")

	f.Put(refOf("a", "exact"), nil)
	f.put("a", "close", toy{hosts: []string{"*.bank.com"}})
	l.want(t, 2, "wide", "all")
}

func TestAttachedFindsRootNamespaceSelectorAndTarget(t *testing.T) {
	f := newFixture()
	f.put("root", "mesh", toy{})
	f.put("a", "namespace", toy{})
	f.put("a", "both-labels", selecting(registry.Labels{"app": "web", "version": "v1"}))
	f.put("a", "target", toy{attach: configstore.Attachment{Targets: []configstore.Target{{Kind: "Gateway", Name: "edge"}}}})
	f.put("a", "one-label-off", selecting(registry.Labels{"app": "web", "version": "v2"}))
	w := &aggregate.Workload{Ref: registry.Ref{Namespace: "a"}, Workload: &registry.Workload{
		Labels: registry.Labels{"app": "web", "version": "v1", "gateway.networking.k8s.io/gateway-name": "edge"},
	}}
	l := f.watch(func(c *incr.Ctx) []*configstore.Object[toy] { return configstore.Attached[toy](c, f.Store, w).Slice() })
	l.want(t, 1, "mesh", "both-labels", "namespace", "target")

	f.put("a", "one-label-off", selecting(registry.Labels{"app": "db"}))
	f.put("a", "other-target", toy{attach: configstore.Attachment{Targets: []configstore.Target{{Kind: "Gateway", Name: "inner"}}}})
	f.put("b", "elsewhere", toy{})
	l.want(t, 1, "mesh", "both-labels", "namespace", "target")

	f.put("a", "one-label-off", selecting(registry.Labels{"version": "v1"}))
	l.want(t, 2, "mesh", "both-labels", "namespace", "one-label-off", "target")
}

func TestLookupsFollowTheDiscoverySelectors(t *testing.T) {
	f := newFixture()
	f.put("a", "first", toy{parent: "edge"})
	f.put("b", "second", toy{parent: "edge"})
	l := f.watch(func(c *incr.Ctx) []*configstore.Object[toy] {
		return configstore.ByKey[toy](c, f.Store, configstore.Key{Name: "edge"})
	})
	l.want(t, 1, "first", "second")
	f.label("a", registry.Labels{"mesh": "off"})
	l.want(t, 2, "second")
}

func TestAReportLastsAsLongAsItsCause(t *testing.T) {
	f := newFixture()
	var reported []string
	f.graph.Watch(func(c *incr.Ctx) { reported = slices.Collect(f.Reports(c).Keys()) })
	f.put("a", "first", selecting(registry.Labels{"app": "web"}))
	f.put("a", "second", selecting(registry.Labels{"app": "web"}))
	f.graph.Settle()
	if want := []string{refOf("a", "second").String()}; !slices.Equal(reported, want) {
		t.Errorf("reported %q, want %q", reported, want)
	}
	f.Put(refOf("a", "first"), nil)
	f.graph.Settle()
	if len(reported) > 0 {
		t.Errorf("still reported: %q", reported)
	}
}
