package discovery

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/kubeclient"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
	"github.com/fairway-mesh/fairway/registry/kube"
)

// optionalSourceWait is how long readiness waits for a source that the mesh can do without.
const optionalSourceWait = 15 * time.Second

func (s *server) addSources() (err error) {
	s.feed = feed.New(feed.Options{Logger: s.log, Metrics: s.metrics})
	s.tasks = append(s.tasks, s.feed.Run)
	if err := s.addConsul(); err != nil {
		return err
	}
	for _, source := range s.Sources {
		if err := s.addRegistry(source, optionalSourceWait); err != nil {
			return err
		}
	}
	if s.ConfigDir != "" {
		s.feed.Add(files.New(files.Options{Path: s.ConfigDir, Domain: s.Domain, Kinds: s.kinds(), Logger: s.log}), feed.Policy{})
	}

	s.cluster, err = kubeclient.Config(s.Kubeconfig)
	switch {
	case !errors.Is(err, kubeclient.ErrNoCluster):
	case len(s.feed.Status()) == 0:
		return fmt.Errorf("nothing to serve: %w, or a folder of manifests with --configDir", err)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return s.addCluster()
}

func (s *server) addCluster() error {
	kubeclient.RouteLogs(s.log)
	source, err := kube.New(kube.Options{Config: s.cluster, ClusterID: s.ClusterID, Domain: s.Domain, Kinds: s.kinds(), Logger: s.log})
	if err != nil {
		return err
	}
	s.feed.Add(source, feed.Policy{})
	return nil
}

// addRegistry adds a source other than Kubernetes and files. It ranks after those added before it.
func (s *server) addRegistry(source registry.Source, wait time.Duration) error {
	if err := s.checkSourceName(source.Name()); err != nil {
		return err
	}
	s.sourceOrder = append(s.sourceOrder, source.Name())
	s.feed.Add(source, feed.Policy{Optional: true, Wait: wait})
	return nil
}

// checkSourceName refuses a name that the cluster, the files or a registry has.
func (s *server) checkSourceName(name string) error {
	if name == s.ClusterID || name == files.Name || slices.Contains(s.sourceOrder, name) {
		return fmt.Errorf("two sources have the name %q", name)
	}
	return nil
}
