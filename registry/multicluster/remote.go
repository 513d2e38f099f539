package multicluster

import (
	"context"
	"fmt"

	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/kube"
	"github.com/fairway-mesh/fairway/registry/serviceentry"
)

// A cluster outlives the kubeconfigs that it is reached by. Clusters.mu guards it.
type cluster struct {
	latest  *remote // made from its Secret's present content
	serving *remote // the last to have synced, if any has
}

// A remote is the source of one cluster under one kubeconfig.
type remote struct {
	owner      *Clusters
	id         string
	kubeconfig []byte

	// Either err or the other two are set.
	err      error
	source   registry.Source
	reviewer authenticationclient.TokenReviewInterface
}

func (c *Clusters) newRemote(id string, from claim) *remote {
	r := &remote{owner: c, id: id, kubeconfig: from.kubeconfig}
	if err := r.prepare(); err != nil {
		r.err = fmt.Errorf("the kubeconfig in Secret %s/%s is refused: %w", c.options.Namespace, from.secret, err)
	}
	return r
}

func (r *remote) prepare() error {
	config, err := parseKubeconfig(r.kubeconfig)
	if err != nil {
		return err
	}
	r.source, err = kube.New(kube.Options{
		Config: config, ClusterID: r.id, Domain: r.owner.options.Domain, Logger: r.owner.options.Logger,
		Kinds: serviceentry.Kinds()[1:], // WorkloadEntry alone: configuration comes from the local cluster
	})
	if err != nil {
		return err
	}
	client, err := authenticationclient.NewForConfig(config)
	if err != nil {
		return err
	}
	r.reviewer = client.TokenReviews()
	return nil
}

// Name implements [registry.Source].
func (r *remote) Name() string { return r.id }

// Run implements [registry.Source]. By failing here, a refused kubeconfig shows in the cluster's
// health and leaves its predecessor serving, like any other replacement that cannot sync.
func (r *remote) Run(ctx context.Context, sink registry.Sink) error {
	if r.err != nil {
		return r.err
	}
	return r.source.Run(ctx, remoteSink{sink, r})
}

// A remoteSink makes token reviews change kubeconfig at the same moment as the cluster's objects.
type remoteSink struct {
	registry.Sink
	remote *remote
}

// Synced implements [registry.Sink].
func (s remoteSink) Synced() {
	c := s.remote.owner
	c.mu.Lock()
	defer c.mu.Unlock()
	if cluster := c.clusters[s.remote.id]; cluster != nil && cluster.latest == s.remote {
		cluster.serving = s.remote
		s.Sink.Synced()
	}
}
