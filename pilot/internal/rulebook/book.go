// Package rulebook stores Istio's traffic and security rules, and finds those that apply to a
// client, a host or a workload. Its lookups read through an incremental graph, and each depends
// only on the rules that could change its answer.
package rulebook

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/rules"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Stored is a rule together with the object that it came from.
type Stored[S proto.Message] struct {
	Ref registry.Ref
	*rules.Rule[S]
}

type (
	// A DestinationRule says how to reach a host's endpoints.
	DestinationRule = Stored[*networking.DestinationRule]
	// A VirtualService says where a host's traffic goes.
	VirtualService = Stored[*networking.VirtualService]
	// A Sidecar says which hosts and ports a proxy has.
	Sidecar = Stored[*networking.Sidecar]
	// A PeerAuthentication says whether a server takes mutual TLS.
	PeerAuthentication = Stored[*security.PeerAuthentication]
	// An AuthorizationPolicy says whom a server admits.
	AuthorizationPolicy = Stored[*security.AuthorizationPolicy]
)

func (s *Stored[S]) compareAge(other *Stored[S]) int {
	return cmp.Or(s.Created.Compare(other.Created), s.Ref.Compare(other.Ref))
}

// A Book holds the rules of one mesh. Like its graph, it is for one goroutine at a time.
type Book struct {
	config   *meshconfig.Config
	registry *aggregate.Registry

	destinations   shelf[*networking.DestinationRule] // by hostKey
	virtuals       shelf[*networking.VirtualService]  // by hostKey
	sidecars       shelf[*networking.Sidecar]         // by namespace, as are the next two
	authentication shelf[*security.PeerAuthentication]
	authorization  shelf[*security.AuthorizationPolicy]
	routedHosts    incr.Index[string, bool] // by namespace, then by host of a VirtualService
	mentions       incr.Index[string, bool] // by client label, then by the rule that tests it

	byHost  *incr.Memo[string, HostRules]
	merged  *incr.Memo[intern.List[*DestinationRule], *DestinationRule]
	scopes  *incr.Memo[scopeKey, *Scope]
	peers   *incr.Memo[string, *Peers]
	reports *incr.Fold[struct{}, *reported, []Report, pmap.Map[[]Report]]
	watched incr.Index[struct{}, *reported]
}

// New returns an empty book in g.
func New(g *incr.Graph, config *meshconfig.Config, services *aggregate.Registry) *Book {
	b := &Book{
		config:   config,
		registry: services,
		destinations: newShelf(g, services, func(r *DestinationRule) []string {
			return []string{hostKey(r.Spec.GetHost())}
		}),
		virtuals:       newShelf(g, services, virtualKeys),
		sidecars:       newShelf(g, services, inNamespace[*networking.Sidecar]),
		authentication: newShelf(g, services, inNamespace[*security.PeerAuthentication]),
		authorization:  newShelf(g, services, inNamespace[*security.AuthorizationPolicy]),
		routedHosts:    incr.NewIndex[string, bool](g),
		mentions:       incr.NewIndex[string, bool](g),
		watched:        incr.NewIndex[struct{}, *reported](g),
	}
	b.byHost = incr.NewMemo(g, b.gatherHostRules, HostRules.equal)
	b.merged = incr.NewMemo(g, mergeDestinations, incr.Same)
	b.scopes = incr.NewMemo(g, b.newScope, incr.Same)
	b.peers = incr.NewMemo(g, b.gatherPeers, (*Peers).equal)
	b.reports = b.newReportFold(g)
	return b
}

// Put stores an object's value, or with nil deletes it. Values of other types are ignored.
func (b *Book) Put(ref registry.Ref, value registry.Value) {
	if old, rule := b.destinations.put(ref, value); old != rule {
		b.mentions.Move(ref.String(), true, destinationLabels(old), destinationLabels(rule))
		b.watch(ref, reported{destination: rule})
	}
	if old, rule := b.virtuals.put(ref, value); old != rule {
		b.mentions.Move(ref.String(), true, virtualLabels(old), virtualLabels(rule))
		b.listRoutedHosts(old)
		b.listRoutedHosts(rule)
		b.watch(ref, reported{virtual: rule})
	}
	if old, rule := b.sidecars.put(ref, value); old != rule {
		b.watch(ref, reported{sidecar: rule})
	}
	if old, rule := b.authentication.put(ref, value); old != rule {
		b.watch(ref, reported{authentication: rule})
	}
	b.authorization.put(ref, value)
}

// A shelf holds the rules of one kind, each under its keys and under everything.
type shelf[S proto.Message] struct {
	registry *aggregate.Registry
	keys     func(*Stored[S]) []string
	byRef    map[registry.Ref]*Stored[S]
	index    incr.Index[string, *Stored[S]]
}

const everything = ""

func newShelf[S proto.Message](g *incr.Graph, services *aggregate.Registry, keys func(*Stored[S]) []string) shelf[S] {
	return shelf[S]{services, keys, map[registry.Ref]*Stored[S]{}, incr.NewIndex[string, *Stored[S]](g)}
}

func inNamespace[S proto.Message](s *Stored[S]) []string { return []string{s.Namespace} }

// put returns what was stored under ref and what is now. Either may be nil.
func (s shelf[S]) put(ref registry.Ref, value registry.Value) (old, stored *Stored[S]) {
	var from, to []string
	if old = s.byRef[ref]; old != nil {
		from = append(s.keys(old), everything)
		delete(s.byRef, ref)
	}
	if rule, ok := value.(*rules.Rule[S]); ok {
		stored = &Stored[S]{ref, rule}
		to = append(s.keys(stored), everything)
		s.byRef[ref] = stored
	}
	if old != stored {
		s.index.Move(ref.String(), stored, from, to)
	}
	return old, stored
}

// get returns the rules under a key that are part of the mesh, the oldest first.
func (s shelf[S]) get(c *incr.Ctx, key string) (found []*Stored[S]) {
	for _, rule := range s.index.Get(c, key).All() {
		if s.registry.Selected(c, rule.Ref) {
			found = append(found, rule)
		}
	}
	slices.SortFunc(found, (*Stored[S]).compareAge)
	return found
}
