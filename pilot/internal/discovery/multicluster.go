package discovery

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/registry/multicluster"
)

// RemoteOptions configure the clusters that remote Secrets add to the mesh.
type RemoteOptions struct {
	Wait time.Duration
}

func (o *RemoteOptions) register(flags *pflag.FlagSet) {
	flags.DurationVar(&o.Wait, "remoteClusterWait", 30*time.Second, "how long /ready waits for the first listing of a remote cluster")
}

func (s *server) addRemoteClusters() (err error) {
	switch {
	case s.Remote.Wait < 0:
		return fmt.Errorf("--remoteClusterWait %v must not be negative", s.Remote.Wait)
	case s.cluster == nil:
		return nil
	}
	if err := s.checkSourceName(multicluster.SourceName); err != nil {
		return err
	}
	s.remotes, err = multicluster.New(s.feed, multicluster.Options{
		Config: s.cluster, Namespace: s.Namespace, Domain: s.Domain, Wait: s.Remote.Wait, Logger: s.log,
	})
	if err != nil {
		return err
	}
	s.feed.Add(s.remotes, feed.Policy{})
	return nil
}
