package xds

import "time"

// warming tracks the clusters that may be waiting for endpoints. Envoy does not use a new or changed
// cluster until it is sent them, even if it holds the very same ones, and it does not reliably ask.
type warming struct {
	// clusters were in the last cluster response. A delta stream needs them only until its first
	// request for endpoints.
	clusters []*Resource
	// unsure is set when clusters does not list all that were sent before that request.
	unsure bool
	// clustersDeadline is when to stop waiting for the cluster request of a client that began with endpoints.
	clustersDeadline time.Time
}

// noEndpoints returns an empty assignment, which in the state-of-the-world variant is the only way to
// end the warming of a cluster that no longer exists. Until then Envoy would not ask for clusters.
func noEndpoints(name string) *Resource {
	return newResource(EndpointType, name, appendString(nil, assignmentName, name))
}

// clustersSent follows a cluster response with the endpoints of the clusters that it changed.
func (s *session) clustersSent(changed []*Resource) {
	if len(changed) == 0 {
		return
	}
	if s.endpoints == nil {
		s.warming.unsure = len(s.warming.clusters) > 0
	} else {
		s.resendEndpoints(changed)
	}
	if s.endpoints == nil || s.variant == StateOfTheWorld {
		s.warming.clusters = changed
	}
}

func (s *session) resendEndpoints(clusters []*Resource) {
	for _, cluster := range clusters {
		if s.endpoints.covers(cluster.name) {
			s.endpoints.markPending(cluster.name)
			s.endpoints.due = true
		}
	}
}

// resumeWarming decides which of the versions in a first request for endpoints to disregard.
//
// Envoy makes no cluster request while any cluster warms. So if it asks for endpoints first, it
// lost its last stream in mid-warming, and nothing says which cluster waits. An Envoy that is still
// initialising asks for clusters even then, and is recognised by lacking some of its endpoints.
func (s *session) resumeWarming(now time.Time) {
	if s.clusters == nil {
		s.warming.clustersDeadline = now.Add(s.options.AckTimeout)
	}
	w := s.endpoints
	if len(w.pendingNames) < len(w.names) && (s.clusters == nil || s.warming.unsure || w.lacksSome()) {
		w.markAllPending()
	}
	if s.variant == Delta {
		s.repeatWarming()
	}
}

// repeatWarming sends the endpoints of the last clusters once more. In the state-of-the-world
// variant, a warming cluster asks for them with a request that differs in nothing from the last ACK.
func (s *session) repeatWarming() {
	s.resendEndpoints(s.warming.clusters)
	s.warming.clusters = nil
}
