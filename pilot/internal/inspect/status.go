package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/generate"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// A Replica is one process of a control plane.
type Replica struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Ready   bool   `json:"ready"`
	Leader  string `json:"leader,omitempty"` // as this replica sees it
	// Unreachable says that it gave no answer, so nothing is known of its sources and proxies.
	Unreachable bool `json:"unreachable,omitempty"`
	// Faults are those of the replica itself, such as a mesh config that no longer parses.
	Faults  []string            `json:"faults,omitempty"`
	Sources []feed.SourceStatus `json:"sources"`
	Proxies []Proxy             `json:"proxies"`
}

// Healthy reports whether the replica is ready, follows every source and has no proxy that rejects config.
func (r Replica) Healthy() bool {
	return r.Ready && len(r.Faults) == 0 &&
		!slices.ContainsFunc(r.Sources, func(s feed.SourceStatus) bool { return s.State != feed.Healthy }) &&
		!slices.ContainsFunc(r.Proxies, func(p Proxy) bool { return p.State == Rejecting })
}

// A Proxy is one client, with all its streams.
type Proxy struct {
	Name       string      `json:"name"`               // "pod.namespace"
	Workload   string      `json:"workload,omitempty"` // its Deployment or other controller, as "name.namespace"
	Kind       proxy.Kind  `json:"kind"`
	Variant    xds.Variant `json:"variant"`
	Since      time.Time   `json:"since"`
	State      State       `json:"state"`
	Rejections []Rejection `json:"rejections,omitempty"`
	Loaded     *Loaded     `json:"loaded,omitempty"` // nil unless it is a lazy sidecar
}

// A State says how a proxy stands to its latest config.
type State string

// The states.
const (
	Synced    State = "synced" // it has asked for all that it needs, and accepted it
	Pending   State = "pending"
	Rejecting State = "rejecting" // it lacks something that it refused, or that could not be encoded
)

func stateOf(node proxy.Node, stream xds.StreamStatus) State {
	anyIs := func(state xds.SyncState) bool {
		return slices.ContainsFunc(stream.Types, func(t xds.TypeStatus) bool { return t.State == state })
	}
	unrequested := func(typeURL string) bool {
		return !slices.ContainsFunc(stream.Types, func(t xds.TypeStatus) bool { return t.TypeURL == typeURL })
	}
	switch {
	case anyIs(xds.Rejected) || len(stream.Failures) > 0:
		return Rejecting
	case anyIs(xds.Pending) || len(stream.Types) == 0 || slices.ContainsFunc(generate.Kinds[node.Kind].Required, unrequested):
		return Pending
	}
	return Synced
}

// Status implements [Inspector].
func (l Local) Status(context.Context) ([]Replica, error) {
	type connected struct {
		node     proxy.Node
		stream   xds.StreamStatus
		faults   []*fault
		workload string
	}
	var config *meshconfig.Config
	l.Mesh.Read(func(_ *incr.Ctx, s *mesh.State) { config = s.Config })
	var all []*connected
	// A proxy that came after a fault cannot tell which change brought it, but one that was there can.
	broughtBy := map[faultKey]xds.Period{}
	for node, stream := range l.streams {
		faults := faultsOf(stream)
		all = append(all, &connected{node: node, stream: stream, faults: faults})
		for _, f := range faults {
			broughtBy[f.faultKey] = earlier(broughtBy[f.faultKey], f.changed)
			if f.ofMeshConfig(config) {
				f.sources = []registry.Ref{mesh.ConfigRef}
			}
		}
	}

	const perRead = 100 // so that no push waits for all the proxies of a large mesh
	traced := map[traceKey][]registry.Ref{}
	for some := range slices.Chunk(all, perRead) {
		l.Mesh.Read(func(c *incr.Ctx, s *mesh.State) {
			for _, p := range some {
				w := s.WorkloadOf(c, &p.node)
				if w.Owner != "" {
					p.workload = w.Owner + "." + w.Ref.Namespace
				}
				reader{s, c}.traceFaults(w, p.faults, traced)
			}
		})
	}

	finder := causeFinder{l.Mesh.History(), map[causeKey]cause{}}
	replica := l.Describe()
	replica.Proxies = []Proxy{}
	for _, c := range all {
		p := Proxy{
			Name: proxyName(c.node), Workload: c.workload, Kind: c.node.Kind,
			Variant: c.stream.Variant, Since: c.stream.Since, State: stateOf(c.node, c.stream),
		}
		p.Loaded, _ = loadedBy(c.stream)
		for _, f := range c.faults {
			f.changed = cmp.Or(f.changed, broughtBy[f.faultKey])
			p.Rejections = append(p.Rejections, finder.rejection(f, c.stream.Since))
		}
		replica.Proxies = append(replica.Proxies, p)
	}
	slices.SortStableFunc(replica.Proxies, func(a, b Proxy) int { return strings.Compare(a.Name, b.Name) })
	replicas := []Replica{replica}
	JoinStreams(replicas)
	return replicas, nil
}

func (l Local) streams(yield func(proxy.Node, xds.StreamStatus) bool) {
	if l.Streams == nil {
		return
	}
	for _, stream := range l.Streams() {
		node, err := proxy.Parse(stream.Node)
		node.Lazy = false // it does the same with a request, and its config is easier to read whole
		if err == nil && !yield(node, stream) {
			return
		}
	}
}

func proxyName(node proxy.Node) string { return node.Name + "." + node.Namespace }

func shortType(typeURL string) string { return typeURL[strings.LastIndexByte(typeURL, '.')+1:] }
