// Package multicluster adds other Kubernetes clusters to the mesh, from Istio's remote Secrets: those
// of the control plane's namespace that are labelled istio/multiCluster=true. Each key of one is a
// cluster's ID, and its value a kubeconfig.
//
// Every cluster is an optional source of its own. When its kubeconfig changes, the old connection
// serves until the new one has synced.
package multicluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/informer"
)

// SourceName is the name of the source that follows the Secrets and reports their problems.
const SourceName = "remote-secrets"

// Options configure [Clusters].
type Options struct {
	Config    *rest.Config  // of the local cluster
	Namespace string        // where the Secrets are
	Domain    string        // the end of Services' hostnames; "cluster.local" if empty
	Wait      time.Duration // how long readiness waits for a remote cluster's first listing
	Logger    *slog.Logger  // may be nil
}

// Clusters keeps a feed's remote clusters in step with the Secrets. It is itself a source: add it
// to the same feed as a required one, so that readiness knows of every cluster that it has to wait for.
type Clusters struct {
	options Options
	secrets coreclient.SecretInterface
	feed    *feed.Feed

	mu       sync.Mutex // taken before the feed's own lock
	clusters map[string]*cluster
}

// New returns the manager of the remote clusters of sources. It does not connect until it is run.
func New(sources *feed.Feed, options Options) (*Clusters, error) {
	if options.Config == nil || options.Namespace == "" {
		return nil, errors.New("remote clusters need a Config and a Namespace")
	}
	client, err := coreclient.NewForConfig(options.Config)
	if err != nil {
		return nil, fmt.Errorf("remote Secrets: %w", err)
	}
	return &Clusters{options: options, secrets: client.Secrets(options.Namespace), feed: sources, clusters: map[string]*cluster{}}, nil
}

// Name implements [registry.Source].
func (*Clusters) Name() string { return SourceName }

// Run implements [registry.Source]. Its records are the Secrets' problems, never their content.
func (c *Clusters) Run(ctx context.Context, sink registry.Sink) error {
	handler := &follower{Sink: sink, clusters: c, secrets: map[string]*secret{}}
	client := informer.Buffered[*corev1.Secret](c.secrets)
	informer.New(client, convertSecret, informer.Options{Kind: kindSecret, LabelSelector: secretSelector}, handler).Run(ctx)
	return nil
}

// Reviewer returns the client that checks a remote cluster's tokens, or false for an ID that no
// usable kubeconfig has. It is safe for concurrent use.
func (c *Clusters) Reviewer(id string) (authenticationclient.TokenReviewInterface, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cluster := c.clusters[id]
	if cluster == nil {
		return nil, false
	}
	reviewer := cmp.Or(cluster.serving, cluster.latest).reviewer
	return reviewer, reviewer != nil
}

// reconcile adds, replaces and removes clusters as the Secrets say, and returns their problems.
func (c *Clusters) reconcile(secrets map[string]*secret) map[string][]registry.Problem {
	c.mu.Lock()
	defer c.mu.Unlock()
	sources := c.feed.Status()
	wanted := makePlan(secrets, func(id string) bool {
		return c.clusters[id] == nil && slices.ContainsFunc(sources, func(s feed.SourceStatus) bool { return s.Name == id })
	})
	for id, claim := range wanted.clusters {
		if known := c.clusters[id]; known == nil {
			c.clusters[id] = &cluster{}
		} else if bytes.Equal(known.latest.kubeconfig, claim.kubeconfig) {
			continue
		}
		c.clusters[id].latest = c.newRemote(id, claim)
		c.feed.Add(c.clusters[id].latest, feed.Policy{Optional: true, Wait: c.options.Wait})
	}
	for id := range c.clusters {
		if _, kept := wanted.clusters[id]; !kept {
			delete(c.clusters, id)
			c.feed.Remove(id)
		}
	}
	return wanted.problems
}

// A follower is the informer.Handler of the Secrets.
type follower struct {
	registry.Sink
	clusters *Clusters
	secrets  map[string]*secret            // by name
	reported map[string][]registry.Problem // likewise
}

// Apply implements [registry.Sink].
func (f *follower) Apply(changes ...registry.Record) {
	for _, change := range changes {
		if content, present := change.Value.(*secret); present {
			f.secrets[change.Ref.Name] = content
		} else {
			delete(f.secrets, change.Ref.Name)
		}
	}
	problems := f.clusters.reconcile(f.secrets)
	var records []registry.Record
	for name := range f.reported {
		if problems[name] == nil {
			records = append(records, registry.Record{Ref: f.ref(name)})
		}
	}
	for name, found := range problems {
		if !slices.Equal(found, f.reported[name]) {
			records = append(records, registry.Record{Ref: f.ref(name), Problems: found})
		}
	}
	f.reported = problems
	f.Sink.Apply(records...)
}

// Stale implements informer.Handler. The clusters stay as they are until the Secrets are listed again.
func (*follower) Stale() {}

func (f *follower) ref(name string) registry.Ref {
	return registry.Ref{Source: SourceName, Kind: kindSecret, Namespace: f.clusters.options.Namespace, Name: name}
}
