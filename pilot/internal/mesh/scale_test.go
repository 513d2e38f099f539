package mesh_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

var scaleN = flag.Int("n", 20, "the smaller size of each shape in TestCostFollowsTheChange")

// How many times as much anything may cost in a mesh of ten times the size.
const (
	constant = 2.0
	linear   = 12.0
)

// A shape is a kind of mesh, of any size N. Its texts are templates:
//
//	$i       the number of one unit, from 0 to N-1
//	$ip      two octets that no other unit has
//	$v       in a change, a number from 2 up that no earlier change had; elsewhere 1
//	<<text>> the text for every unit, with commas between
type shape struct {
	name     string
	config   string   // the mesh config
	once     []string // manifests
	each     []string // manifests, for each unit
	hbone    bool     // the proxies can speak it
	verified bool     // the proxies have proved who they are, as a gateway always has
	proxies  []simulated
	changes  []edit
}

// A simulated proxy is there for each unit if its id has $i, and else once.
type simulated struct {
	kind      proxy.Kind
	id        string              // "namespace/pod"; a ztunnel's pod name is also its node's
	subscribe map[string][]string // nil names are a wildcard
}

// An edit applies manifests for one unit.
type edit struct {
	name      string
	manifests []string
	reaches   func(proxies int) int
	limit     float64
}

// toOne is an edit that one proxy is sent.
func toOne(name string, manifests ...string) edit {
	return edit{name, manifests, func(int) int { return 1 }, constant}
}

// toNone is an edit that no proxy is sent.
func toNone(name string, manifests ...string) edit {
	return edit{name, manifests, func(int) int { return 0 }, constant}
}

// toAll is an edit that every proxy is sent, or whose one proxy is sent a resource of size N.
func toAll(name string, manifests ...string) edit {
	return edit{name, manifests, func(proxies int) int { return proxies }, linear}
}

// growing is for an edit of one part of an object of size N.
func (e edit) growing() edit {
	e.limit = linear
	return e
}

// TestCostFollowsTheChange counts work instead of time, so it gives the same verdict on any machine.
// Run it with -v for the counts.
func TestCostFollowsTheChange(t *testing.T) {
	for _, s := range slices.Concat(shapes, []shape{originationShape(t)}, gatewayShapes, istioGatewayShapes(t), serverShapes(t), tunnelShapes, waypointShapes) {
		t.Run(s.name, func(t *testing.T) {
			small, large := newScaled(t, s, *scaleN), newScaled(t, s, 10**scaleN)
			compareCosts(t, "load", small.load(), large.load(), linear)
			compareCosts(t, "connect", small.connect(), large.connect(), linear)
			for _, e := range s.changes {
				compareCosts(t, e.name, small.change(e), large.change(e), e.limit)
			}
		})
	}
}

// A cost has allocations besides the graph's counts, since a scan within one derivation reads nothing.
type cost [5]int

var costUnits = [len(cost{})]string{"derivations", "reads", "checks", "allocations", "bytes"}

// negligible is a cost that never fails the test. Allocations vary by as much from run to run.
var negligible = cost{3: 100, 4: 32 << 10}

func compareCosts(t *testing.T, what string, small, large cost, limit float64) {
	t.Helper()
	var counts []string
	for i, unit := range costUnits {
		counts = append(counts, fmt.Sprintf("%d -> %d %s", small[i], large[i], unit))
		if float64(large[i]) > limit*float64(small[i]) && large[i] > negligible[i] {
			t.Errorf("%s: %s at ten times the size, which is more than %v times as many", what, counts[i], limit)
		}
	}
	t.Logf("%s: %s", what, strings.Join(counts, ", "))
}

// A scaled is a shape at one size.
type scaled struct {
	shape
	t       *testing.T
	n       int
	mesh    *mesh.Mesh
	random  *rand.Rand
	version int

	held, latest []xds.Snapshot // by proxy
}

func newScaled(t *testing.T, s shape, n int) *scaled {
	m := mesh.New(meshtest.Config(t, s.config), meshtest.Options())
	followStatus(m)
	mesh.Follow(m, func(c *incr.Ctx, s *mesh.State) int { return waypoint.Statuses(c, s.Store).Len() }, func(int) {})
	return &scaled{shape: s, t: t, n: n, mesh: m, random: rand.New(rand.NewPCG(max(*onlySeed, 1), 0)), version: 1}
}

func (s *scaled) measure(do func()) cost {
	var before, after runtime.MemStats
	start := s.mesh.Work()
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	end := s.mesh.Work()
	return cost{
		end.Derivations - start.Derivations, end.Reads - start.Reads, end.Checks - start.Checks,
		int(after.Mallocs - before.Mallocs), int(after.TotalAlloc - before.TotalAlloc),
	}
}

var forEveryUnit = regexp.MustCompile(`<<.*?>>`)

func (s *scaled) expand(template string, unit int) string {
	template = forEveryUnit.ReplaceAllStringFunc(template, func(item string) string {
		items := make([]string, s.n)
		for i := range items {
			items[i] = s.expand(strings.Trim(item, "<>"), i)
		}
		return strings.Join(items, ", ")
	})
	template = strings.ReplaceAll(template, "$ip", fmt.Sprint(unit/250, ".", 1+unit%250))
	return strings.ReplaceAll(strings.ReplaceAll(template, "$i", strconv.Itoa(unit)), "$v", strconv.Itoa(s.version))
}

// parsed saves reading the manifests that shapes have in common more than once.
var parsed = map[string][]registry.Record{}

// records returns those of some templates for the units from first to last.
func (s *scaled) records(templates []string, first, last int) (all []registry.Record) {
	for _, template := range templates {
		var manifests strings.Builder
		for unit := first; unit <= last; unit++ {
			manifests.WriteString("---\n" + s.expand(template, unit) + "\n")
		}
		text := manifests.String()
		if parsed[text] == nil {
			for _, record := range meshtest.Records(s.t, text) {
				if record.Value == nil || len(record.Problems) > 0 {
					s.t.Fatalf("%s: %v", record.Ref, record.Problems)
				}
				parsed[text] = append(parsed[text], inSource(record, meshtest.Cluster))
			}
		}
		all = append(all, parsed[text]...)
	}
	return all
}

func (s *scaled) load() cost {
	records := append(s.records(s.once, 0, 0), s.records(s.each, 0, s.n-1)...)
	s.random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	return s.measure(func() { s.mesh.Apply(feed.Batch{Records: records, Ready: true}) })
}

func (s *scaled) connect() cost {
	var connections []func()
	for _, p := range s.proxies {
		for unit := 0; unit == 0 || unit < s.n && strings.Contains(p.id, "$i"); unit++ {
			namespace, name, _ := strings.Cut(s.expand(p.id, unit), "/")
			node := podNode(namespace, name, func(n *proxy.Node) { n.Kind, n.NodeName, n.HBONE = p.kind, name, s.hbone })
			if p.kind == proxy.Router || s.verified {
				node.ServiceAccount, node.Verified = name, true // or it is sent no Secret
			}
			subscriptions := view.Subscriptions{}
			for typeURL, templates := range p.subscribe {
				names := strings.Fields(strings.ReplaceAll(s.expand(strings.Join(templates, " "), unit), ",", ""))
				subscriptions[typeURL] = view.Subscription{Wildcard: templates == nil}.WithNames(names...)
			}
			at := len(connections)
			connections = append(connections, func() {
				s.mesh.Watch(node, subscriptions, func(snapshot xds.Snapshot) { s.latest[at] = snapshot })
			})
		}
	}
	s.latest = make([]xds.Snapshot, len(connections))
	return s.measure(func() {
		for _, connect := range connections {
			connect()
		}
	})
}

// change makes an edit for a few units, and returns the median of each count. That leaves out the
// rare edit in which a map happens to grow.
func (s *scaled) change(e edit) (median cost) {
	const repeats = 5
	var costs []cost
	for _, unit := range s.random.Perm(s.n)[:repeats] {
		s.version++
		records := s.records(e.manifests, unit, unit)
		s.held = slices.Clone(s.latest)
		costs = append(costs, s.measure(func() { s.mesh.Apply(feed.Batch{Records: records}) }))
		if got, want := s.reached(), e.reaches(len(s.latest)); got != want {
			s.t.Fatalf("%s: it changed the config of %d proxies, want %d", e.name, got, want)
		}
	}
	for i := range median {
		slices.SortFunc(costs, func(a, b cost) int { return a[i] - b[i] })
		median[i] = costs[repeats/2][i]
	}
	return median
}

// reached counts the proxies whose latest config differs from what they held.
func (s *scaled) reached() (proxies int) {
	differs := func(before, after xds.Snapshot) bool {
		for typeURL, set := range after.All() {
			for range set.ChangedSince(before.Get(typeURL)) {
				return true
			}
		}
		return false
	}
	for i := range s.latest {
		if differs(s.held[i], s.latest[i]) {
			proxies++
		}
	}
	return proxies
}
