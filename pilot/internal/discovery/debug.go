package discovery

import (
	"net/http"
	"net/http/pprof"
	"os"
	"slices"

	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/debugapi"
	"github.com/fairway-mesh/fairway/registry/files"
)

// addDebugAPI serves what explain, status, config and the dashboard ask for, and Go's profiles.
func (s *server) addDebugAPI() error {
	local := inspect.Local{Mesh: s.mesh, Streams: s.xds.Streams, Describe: s.describe}
	s.metrics.MustRegister(local.Collector())
	api := debugapi.Handler(local)
	s.monitoring.Handle(debugapi.Prefix, debugapi.LoopbackOnly(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Half a mesh would give wrong answers, but status is how one finds out what is missing.
		if !isOpen(s.mesh.Ready()) && r.URL.Path != debugapi.Prefix+"status" {
			http.Error(w, "the control plane has not read all its sources yet: see 'fairway status'", http.StatusServiceUnavailable)
			return
		}
		api.ServeHTTP(w, r)
	})))
	s.monitoring.Handle("GET /debug/pprof/", debugapi.LoopbackOnly(http.HandlerFunc(pprof.Index)))
	s.monitoring.Handle("GET /debug/pprof/profile", debugapi.LoopbackOnly(http.HandlerFunc(pprof.Profile)))
	return nil
}

func (s *server) describe() inspect.Replica {
	name, _ := os.Hostname() // a pod's name
	replica := inspect.Replica{Name: name, Version: release.Version, Ready: s.ready(), Sources: s.feed.Status()}
	if s.elector != nil {
		replica.Leader = s.elector.Leader()
	}
	if err := s.config.Err(); err != nil {
		replica.Faults = append(replica.Faults, "the last good mesh config is in force: "+err.Error())
	}
	for ref, problems := range s.mesh.Problems() {
		if ref.Kind == files.KindFile {
			replica.Faults = append(replica.Faults, "a file is not served as it stands: "+problems[0].String())
		}
	}
	replica.Faults = append(replica.Faults, s.strandedNamespaces()...)
	slices.Sort(replica.Faults)
	if s.authority != nil {
		if err := s.authority.Health(); err != nil {
			replica.Faults = append(replica.Faults, "the CA: "+err.Error())
		}
	}
	return replica
}
