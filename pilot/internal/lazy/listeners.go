package lazy

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/xds"
)

// ReplayStats is the name that the holding chains, the replaying clusters and their listener have in Envoy's statistics.
const ReplayStats = "first_connection"

// replayPrefix stands before a listener's name in that of the cluster which its held connections wait for.
const replayPrefix = "replay|"

// RebuildInterval is how often the chains of many addresses may change. Envoy builds a listener anew for each change
// to its chains, and keeps the former one until that has drained. In between, a new listener is given at once, and
// the chains of a removed one stay, unless it was dialled.
const RebuildInterval = time.Minute

const (
	fewChains         = 32
	chainsPerListener = 12 // about as many take the memory of one listener
)

// A listenerSet holds back the listeners of single addresses until they are dialled.
//
// Envoy gives a connection to the listener of its address, else to the wildcard listener of its port, else keeps
// it in virtualOutbound. Both of those get a chain for the address, so that it is held also while a wildcard
// listener comes or goes. The chains stay after the listener is loaded: Envoy would close their connections.
type listenerSet struct {
	socket  string
	entries map[string]*entry
	asked   map[string]bool // by listener, whether or not it exists
	need    func(cluster string)

	rebuilt time.Time         // when the holding chains last changed
	removed map[string]*entry // those that have gone since, but for their chains
	// passing are those that have gone or been rejected while connections waited, which go on as to unknown addresses.
	passing map[string]bool

	holders []string // the listeners that have holding chains
	result  xds.Set
	stale   bool // result has to be built again

	loaded      []string // the listeners' part of [Loader.Loaded]
	loadedStale bool     // a listener has changed, been given or been asked for since
}

func newListenerSet(socket string, need func(cluster string)) listenerSet {
	return listenerSet{
		socket: socket, need: need,
		entries: map[string]*entry{}, asked: map[string]bool{}, removed: map[string]*entry{}, passing: map[string]bool{},
	}
}

// holds are the chains that hold one address's connections, each as a part of a listener.
type holds struct {
	anyPort, ownPort *xds.Part // for virtualOutbound, and for the wildcard listener
	used             bool      // connections have been replayed through them
}

func (s *listenerSet) update(before, sent xds.Set, now time.Time) {
	var changed bool
	for name := range sent.ChangedSince(before) {
		changed = true
		r, exists := sent.Get(name)
		if !exists {
			switch old := s.entries[name]; {
			case old.holds == nil:
			case !s.asked[name]:
				s.removed[name] = &entry{shape: old.shape, holds: old.holds}
			case !old.holds.used:
				s.passing[name] = true
			}
			delete(s.entries, name)
			continue
		}
		e, old := &entry{resource: r, shape: shapeOf(unpack(r))}, s.entries[name]
		s.entries[name] = e
		if former := cmp.Or(old, s.removed[name]); former != nil && former.only == e.only {
			e.holds = former.holds
		}
		delete(s.removed, name)
		if !e.only.IsValid() || s.asked[name] || old != nil && old.given {
			s.give(e)
		}
	}
	if !changed {
		return
	}
	s.stale, s.loadedStale = true, true
	s.place(now)
}

// expire drops the chains of removed listeners, if it is time. A connection that is held by one is drained with it.
func (s *listenerSet) expire(now time.Time) {
	if len(s.removed) > 0 {
		s.stale = true
		s.place(now)
	}
}

// place decides for each new listener whether it is held back.
func (s *listenerSet) place(now time.Time) {
	paths, chains := s.paths(), len(s.removed)
	var fresh []*entry
	for _, e := range s.entries {
		if !e.given && !paths.canHold(e) {
			s.give(e)
		}
		if e.holds != nil {
			chains++
		} else if !e.given {
			fresh = append(fresh, e)
		}
	}
	if len(fresh)+len(s.removed) == 0 {
		return
	}
	if chains > max(fewChains, chainsPerListener*len(fresh)) && now.Sub(s.rebuilt) < RebuildInterval {
		for _, e := range fresh {
			s.give(e)
		}
		return
	}
	for _, e := range fresh {
		e.holds = new(holds)
	}
	clear(s.removed)
	s.rebuilt = now
}

func (s *listenerSet) give(e *entry) {
	if e.given {
		return
	}
	e.resource = unpack(e.resource)
	named := referencesOf(e.resource)
	e.given, e.routes = true, named.routes
	s.loadedStale = true
	s.result = s.result.With(e.resource) // outside update it is no holder, so a first call costs the same at any size
	for _, cluster := range named.clusters {
		s.need(cluster)
	}
}

func (s *listenerSet) ask(name string) {
	if s.asked[name] {
		return
	}
	s.asked[name], s.loadedStale = true, true
	e := s.entries[name]
	if e != nil {
		s.give(e)
	}
	if e == nil || e.holds == nil {
		s.passing[name] = true
	}
	if s.removed[name] != nil {
		delete(s.removed, name)
		s.stale = true
	}
}

// refreshLoaded brings loaded up to date, and reports whether it may have changed.
func (s *listenerSet) refreshLoaded() bool {
	if !s.loadedStale {
		return false
	}
	s.loaded, s.loadedStale = nil, false
	paths := s.paths()
	for name, e := range s.entries {
		// One that was given unasked counts if a new Envoy would not have it.
		if e.given && (s.asked[name] || e.only.IsValid() && paths.canHold(e)) {
			s.loaded = append(s.loaded, replayPrefix+name)
		}
	}
	return true
}

// observe keeps a listener that Envoy rejects from doing more harm than it would in an Envoy that has them all.
func (s *listenerSet) observe(verdictOn verdicts) {
	for _, holder := range s.holders {
		if verdictOn(xds.ListenerType, holder).Nack == nil {
			continue
		}
		paths := s.paths()
		for _, e := range s.entries {
			if !e.given && (paths.redirector == s.entries[holder] || paths.wildcardOf(e) == s.entries[holder] || holder == ReplayStats) {
				s.give(e)
			}
		}
	}
	for name := range s.asked {
		if e := s.entries[name]; e != nil && e.holds != nil && !e.holds.used && verdictOn(xds.ListenerType, name).Nack != nil {
			e.holds, s.passing[name], s.stale = nil, true, true
		}
	}
}

// serving reports whether Envoy has a listener, and the routes without which it would not use it yet. For a passing
// one it reports whether the chains have gone, which would hold a replayed connection again.
func (s *listenerSet) serving(name string, verdictOn verdicts) bool {
	if s.passing[name] {
		for other, e := range s.entries {
			if len(e.wildcards) > 0 && (e.redirects || e.detectsHTTP && e.handedOutbound) && !verdictOn(xds.ListenerType, other).Accepted {
				return false
			}
		}
		return !s.stale // else the verdicts are on listeners that still have them
	}
	e := s.entries[name]
	pending := func(routes string) bool { return verdictOn(xds.RouteType, routes) == xdsrelay.Verdict{} }
	if e == nil || e.holds == nil || !verdictOn(xds.ListenerType, name).Accepted || slices.ContainsFunc(e.routes, pending) {
		return false
	}
	e.holds.used = true
	return true
}

// paths are the listeners that get a connection for whose address Envoy has none.
type paths struct {
	redirector *entry
	wildcards  map[netip.AddrPort]*entry
}

func (s *listenerSet) paths() paths {
	p := paths{wildcards: map[netip.AddrPort]*entry{}}
	for _, e := range s.entries {
		if e.redirects {
			p.redirector = e
		}
		for _, at := range e.wildcards {
			p.wildcards[at] = e
		}
	}
	return p
}

func (p paths) wildcardOf(e *entry) *entry {
	every := netip.IPv4Unspecified()
	if e.only.Addr().Is6() {
		every = netip.IPv6Unspecified()
	}
	return p.wildcards[netip.AddrPortFrom(every, e.only.Port())]
}

// canHold reports whether the connections of a listener would all reach a holding chain.
func (p paths) canHold(e *entry) bool {
	wildcard := p.wildcardOf(e)
	return p.redirector != nil && (wildcard == nil || wildcard.hasRoomFor(e))
}

// hasRoomFor is true only of a wildcard listener that detects HTTP. Others come and go with one ServiceEntry, and would
// take the held connections along. It waits for the client, so the held listener must be one that would too.
func (e *entry) hasRoomFor(held *entry) bool {
	return e.handedOutbound && e.detectsHTTP && held.detectsHTTP && !slices.Contains(e.matched, held.only.Addr())
}

// forEnvoy returns the listeners that have been given, with the holding chains in them.
func (s *listenerSet) forEnvoy() xds.Set {
	if !s.stale {
		return s.result
	}
	paths, chains := s.paths(), map[*entry][]*xds.Part{}
	for _, name := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(s.entries)), maps.Keys(s.removed)))) {
		e := cmp.Or(s.entries[name], s.removed[name])
		if e.holds == nil || paths.redirector == nil {
			continue
		}
		wildcard := paths.wildcardOf(e)
		if wildcard != paths.redirector {
			chains[paths.redirector] = append(chains[paths.redirector], holdPart(&e.holds.anyPort, name, e.only))
		}
		if wildcard != nil && wildcard.hasRoomFor(e) {
			chains[wildcard] = append(chains[wildcard], holdPart(&e.holds.ownPort, name, netip.AddrPortFrom(e.only.Addr(), 0)))
		}
	}

	result := s.result.Edit()
	for name := range s.result.All() {
		if e := s.entries[name]; e == nil || !e.given {
			result.Delete(name)
		}
	}
	s.holders = s.holders[:0]
	for name, e := range s.entries {
		if held := chains[e]; len(held) > 0 {
			s.holders = append(s.holders, name)
			result.Put(xds.Assemble(xds.ListenerType, name, append(held, e.resource.Part())))
		} else if e.given {
			result.Put(e.resource)
		}
	}
	if paths.redirector != nil {
		s.holders = append(s.holders, ReplayStats)
		result.Put(resources.Encode(ReplayStats, listener.Replay(ReplayStats, s.socket, paths.redirector.unknown)))
	}
	s.result, s.stale = result.Set(), false
	return s.result
}

func holdPart(kept **xds.Part, name string, to netip.AddrPort) *xds.Part {
	if *kept == nil {
		*kept = resources.EncodePart(&listenerv3.Listener{FilterChains: []*listenerv3.FilterChain{listener.Hold(to, replayPrefix+name, ReplayStats)}})
	}
	return *kept
}
