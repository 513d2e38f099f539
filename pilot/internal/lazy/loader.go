package lazy

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/xds"
)

// A Loader derives one Envoy's config from all that its agent has been sent. A change of listeners
// costs a pass over them all, and any other only what it changes.
// It does no I/O, and is for one goroutine at a time.
type Loader struct {
	socket string
	sent   xds.Snapshot

	clusters  clusterSet
	tables    routeTables
	listeners listenerSet
	replays   xds.Set // the clusters that release held connections

	allClusters, allEndpoints resources.Union

	loaded         []string // the last result of Loaded
	loadedClusters xds.Set  // the clusters in it
}

// NewLoader returns the loader of an Envoy that may listen on a Unix socket of that path.
func NewLoader(socket string) *Loader {
	l := &Loader{socket: socket, clusters: newClusterSet()}
	l.tables = routeTables{hosts: map[string]*resources.Parts{}, need: l.clusters.need}
	l.listeners = newListenerSet(socket, l.clusters.need)
	return l
}

// Update takes in what the control plane has sent by now.
func (l *Loader) Update(sent xds.Snapshot, now time.Time) {
	before := l.sent
	l.sent = sent
	l.clusters.update(before, sent)
	l.tables.update(before, sent)
	l.listeners.update(before.Get(xds.ListenerType), sent.Get(xds.ListenerType), now)
	l.dropReplays()
}

// Expire does what [Loader.Update] has put off. Call it once in each [RebuildInterval].
func (l *Loader) Expire(now time.Time) { l.listeners.expire(now) }

// dropReplays removes those that no connection can be waiting for.
func (l *Loader) dropReplays() {
	for name := range l.replays.All() {
		if listener := strings.TrimPrefix(name, replayPrefix); l.listeners.entries[listener] == nil && !l.listeners.passing[listener] {
			l.replays = l.replays.Without(name)
		}
	}
}

// Ask takes in the names of clusters that Envoy has asked for. Those that it has asked for before may be among them.
func (l *Loader) Ask(clusters []string) {
	for _, name := range clusters {
		if listener, replays := strings.CutPrefix(name, replayPrefix); replays {
			l.listeners.ask(listener)
		} else {
			l.clusters.ask(name)
		}
	}
}

// Settle says that Envoy has taken in the last snapshot, and reports whether that changes the next.
func (l *Loader) Settle() bool {
	for listener := range l.listeners.passing {
		if _, released := l.replays.Get(replayPrefix + listener); released {
			delete(l.listeners.passing, listener) // its cluster goes with the next update
		}
	}
	return l.clusters.settle()
}

// An Envoy says how it stands to what it has been sent.
type Envoy struct {
	VerdictOn verdicts
	Names     func(typeURL string) []string // that it subscribes to
}

type verdicts = func(typeURL, name string) xdsrelay.Verdict

// Observe takes in how Envoy stands. Held connections go on once it has their listener.
func (l *Loader) Observe(envoy Envoy) {
	if len(l.tables.retired) > 0 {
		l.tables.dropRetired(envoy.Names(xds.RouteType))
	}
	l.clusters.observe(envoy.VerdictOn)
	l.listeners.observe(envoy.VerdictOn)
	for listener := range l.listeners.asked {
		name := replayPrefix + listener
		if _, released := l.replays.Get(name); !released && l.listeners.serving(listener, envoy.VerdictOn) {
			l.replays = l.replays.With(resources.Encode(name, cluster.Replay(name, ReplayStats, l.socket)))
		}
	}
}

// Refused yields the clusters that Envoy has rejected, and is given empty instead.
func (l *Loader) Refused() iter.Seq2[string, xdsrelay.Nack] { return maps.All(l.clusters.refused) }

// Snapshot returns Envoy's config. It subscribes to only some of the endpoints, routes and secrets.
func (l *Loader) Snapshot() xds.Snapshot {
	return l.snapshot(l.allClusters.Of(l.sent.Get(xds.ClusterType), l.clusters.loaded, l.replays), l.listeners.forEnvoy()).
		With(xds.EndpointType, l.allEndpoints.Of(l.sent.Get(xds.EndpointType), l.clusters.leavingEndpoints))
}

func (l *Loader) snapshot(clusters, listeners xds.Set) xds.Snapshot {
	snapshot := xds.Snapshot{}.With(xds.ClusterType, clusters).With(xds.ListenerType, listeners).With(xds.RouteType, l.tables.joined)
	for _, typeURL := range []string{xds.EndpointType, xds.SecretType, jwtauthn.ExtensionType} {
		snapshot = snapshot.With(typeURL, l.sent.Get(typeURL))
	}
	return snapshot
}

// Loaded returns the names of the clusters that Envoy has been given on demand, sorted. A listener counts as the
// cluster that stands for it. Do not modify the result: it is kept until listeners or loaded clusters change.
func (l *Loader) Loaded() []string {
	if !l.listeners.refreshLoaded() && l.clusters.loaded == l.loadedClusters {
		return l.loaded
	}
	names := slices.Clone(l.listeners.loaded)
	for name := range l.clusters.loaded.All() {
		names = append(names, name)
	}
	slices.Sort(names)
	l.loaded, l.loadedClusters = names, l.clusters.loaded
	return names
}
