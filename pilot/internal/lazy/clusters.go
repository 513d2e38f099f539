package lazy

import (
	"cmp"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/xds"
)

// A clusterSet picks the clusters of [ClusterType] that Envoy has. A call waits until its cluster is there, so
// where there is none to give, an empty one has it fail at once.
type clusterSet struct {
	sent   xds.Set
	wanted map[string]bool // those that Envoy has asked for or needs unasked, whether or not they exist
	loaded xds.Set

	// What the control plane has removed can still be called, until Envoy has the routes that no longer name it.
	leaving, leavingEndpoints xds.Set

	untried map[string]bool          // the loaded ones of which Envoy has accepted no version
	refused map[string]xdsrelay.Nack // those of them whose present version it has rejected
}

func newClusterSet() clusterSet {
	return clusterSet{wanted: map[string]bool{}, untried: map[string]bool{}, refused: map[string]xdsrelay.Nack{}}
}

func empty(name string) *xds.Resource { return resources.Encode(name, &clusterv3.Cluster{Name: name}) }

func (s *clusterSet) update(before, sent xds.Snapshot) {
	s.sent = sent.Get(ClusterType)
	for name := range s.sent.ChangedSince(before.Get(ClusterType)) {
		_, exists := s.sent.Get(name)
		s.leaving, s.leavingEndpoints = s.leaving.Without(name), s.leavingEndpoints.Without(name)
		delete(s.refused, name)
		switch {
		case s.wanted[name]:
			s.load(name)
		case !exists:
			last, _ := before.Get(ClusterType).Get(name)
			s.leaving = s.leaving.With(last)
			if endpoints, found := before.Get(xds.EndpointType).Get(name); found {
				s.leavingEndpoints = s.leavingEndpoints.With(endpoints)
			}
		}
	}
}

// ask is need for a cluster that a call is waiting for. Its question may have crossed the routes' update.
func (s *clusterSet) ask(name string) {
	if !s.wanted[name] && s.find(name) == nil {
		s.leaving = s.leaving.With(empty(name))
	}
	s.need(name)
}

func (s *clusterSet) need(name string) {
	if !s.wanted[name] {
		s.wanted[name] = true
		s.load(name)
	}
}

func (s *clusterSet) find(name string) *xds.Resource {
	r, _ := s.sent.Get(name)
	leaving, _ := s.leaving.Get(name)
	return cmp.Or(r, leaving)
}

func (s *clusterSet) load(name string) {
	r := s.find(name)
	if r == nil {
		s.loaded = s.loaded.Without(name)
		delete(s.untried, name)
		delete(s.refused, name)
		return
	}
	if _, had := s.loaded.Get(name); !had {
		s.untried[name] = true
	}
	s.loaded = s.loaded.With(r)
}

// observe leaves alone a cluster that Envoy has accepted before, since it keeps that copy.
func (s *clusterSet) observe(verdictOn verdicts) {
	for name := range s.untried {
		if _, refused := s.refused[name]; refused {
			continue
		}
		switch verdict := verdictOn(xds.ClusterType, name); {
		case verdict.Accepted:
			delete(s.untried, name)
		case verdict.Nack != nil:
			s.refused[name], s.loaded = *verdict.Nack, s.loaded.With(empty(name))
		}
	}
}

// settle forgets the leaving ones, and reports whether there were any.
func (s *clusterSet) settle() bool {
	leaving := s.leaving
	s.leaving, s.leavingEndpoints = xds.Set{}, xds.Set{}
	for name := range leaving.All() {
		if s.wanted[name] {
			s.load(name)
		}
	}
	return leaving.Len() > 0
}
