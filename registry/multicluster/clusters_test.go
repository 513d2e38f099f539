package multicluster_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/multicluster"
)

func TestMain(m *testing.M) { harness.Main(m) }

// One API server holds the Secrets and, through relays, plays every remote cluster.
var sharedAPI = harness.Shared(func(t testing.TB) *harness.APIServer {
	return harness.StartAPIServer(t, harness.APIServerOptions{WithoutIstioCRDs: true, Audit: true})
})

// A mesh is a feed of the remote clusters that one namespace's Secrets name.
type mesh struct {
	*testing.T
	api       *harness.APIServer
	namespace string
	feed      *feed.Feed
	clusters  *multicluster.Clusters
	records   map[registry.Ref]registry.Record
	deletions int // of remote objects
	ready     bool
}

func newMesh(t *testing.T) *mesh {
	api := sharedAPI(t)
	t.Parallel()
	return &mesh{T: t, api: api, namespace: api.Namespace(t), feed: feed.New(feed.Options{}), records: map[registry.Ref]registry.Record{}}
}

func (m *mesh) start(wait time.Duration) {
	var err error
	if m.clusters, err = multicluster.New(m.feed, multicluster.Options{Config: m.api.Config, Namespace: m.namespace, Wait: wait}); err != nil {
		m.Fatal(err)
	}
	m.feed.Add(m.clusters, feed.Policy{})
	var running sync.WaitGroup
	running.Go(func() {
		if err := m.feed.Run(m.Context()); err != nil {
			m.Error(err)
		}
	})
	m.Cleanup(running.Wait)
}

func (m *mesh) secret(cluster, kubeconfigPath string) string {
	text, err := os.ReadFile(kubeconfigPath)
	harness.Must(m.T, err)
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %[1]s, labels: {istio/multiCluster: "true"}}, stringData: {%[1]s: %[2]q}}`, cluster, text)
}

// kubeconfigOf returns a kubeconfig for an account of its own, which the audit log tells apart.
func (m *mesh) kubeconfigOf(account, address string) string {
	m.api.Apply(m.T, "", fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s-%[2]s},
		roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: %[1]s, name: %[2]s}]}`, m.namespace, account))
	return m.api.WriteKubeconfig(m.T, address, m.api.Token(m.T, m.namespace, account))
}

func (m *mesh) awaitWatchesEnded(account string) {
	m.Helper()
	m.await("the watches of "+account+" to end", func() error {
		stages := map[string]int{}
		for _, event := range m.api.AuditLog(m.T) {
			if event.Verb == "watch" && event.User.Username == "system:serviceaccount:"+m.namespace+":"+account {
				stages[event.Stage]++
			}
		}
		if started := stages["ResponseStarted"]; started == 0 || started != stages["ResponseComplete"] {
			return fmt.Errorf("their stages are %v", stages)
		}
		return nil
	})
}

func (m *mesh) await(what string, check func() error) {
	m.Helper()
	harness.Eventually(m.T, what, func() error {
		batch := m.feed.Take()
		m.ready = batch.Ready
		for _, record := range batch.Records {
			if m.records[record.Ref] = record; record.Gone() {
				delete(m.records, record.Ref)
				if record.Ref.Source != multicluster.SourceName {
					m.deletions++
				}
			}
		}
		return check()
	})
}

func (m *mesh) awaitState(cluster string, state feed.State, reason string) {
	m.Helper()
	m.await(cluster+" to be "+string(state), func() error {
		all := m.feed.Status()
		if !slices.ContainsFunc(all, func(s feed.SourceStatus) bool {
			return s.Name == cluster && s.State == state && strings.Contains(s.Error, reason)
		}) {
			return fmt.Errorf("the sources are %+v", all)
		}
		return nil
	})
}

// awaitFollowing shows that a cluster's changes arrive.
func (m *mesh) awaitFollowing(cluster string) {
	m.Helper()
	ref := registry.Ref{Source: cluster, Kind: registry.KindNamespace, Name: m.api.Namespace(m.T)}
	m.await(ref.String(), func() error { return unless(!m.records[ref].Gone()) })
}

func (m *mesh) review(cluster string) error {
	reviewer, known := m.clusters.Reviewer(cluster)
	if !known {
		return errUnknown
	}
	token := m.api.Token(m.T, m.namespace, "web")
	review, err := reviewer.Create(m.Context(), &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return unless(review.Status.Authenticated)
}

var errUnknown = errors.New("unknown cluster")

func unless(holds bool) error {
	if !holds {
		return errors.New("it is not so")
	}
	return nil
}

func TestRotationSwapsOnlyOnceTheReplacementHasSynced(t *testing.T) {
	m := newMesh(t)
	m.start(harness.Patience)
	oldRelay := harness.StartRelay(t, m.api.Address)
	m.api.Apply(t, m.namespace, m.secret("east", m.kubeconfigOf("old", oldRelay.Address)))
	m.awaitFollowing("east")

	newRelay, newConfig := m.api.Relay(t)
	newRelay.Cut()
	for reason, kubeconfig := range map[string]string{
		"replacement cannot sync: failed to list": newConfig,
		"has tokenFile": harness.WriteFile(t, "config", "users: [{name: a, user: {tokenFile: token}}]"),
	} {
		m.api.Apply(t, m.namespace, m.secret("east", kubeconfig))
		m.awaitState("east", feed.Degraded, reason)
		m.awaitFollowing("east")
		if err := m.review("east"); err != nil {
			t.Errorf("reviewing a token while %s: %v", reason, err)
		}
	}

	m.api.Apply(t, m.namespace, m.secret("east", newConfig))
	newRelay.Restore()
	m.awaitState("east", feed.Healthy, "")
	m.awaitWatchesEnded("old")
	oldRelay.Cut()
	m.awaitFollowing("east")
	if err := m.review("east"); err != nil {
		t.Errorf("reviewing a token after the swap: %v", err)
	}
	if m.deletions > 0 {
		t.Errorf("the rotation deleted %d objects", m.deletions)
	}
}

func TestDeletingASecretDropsItsClusterAndEndsItsWatches(t *testing.T) {
	m := newMesh(t)
	m.start(harness.Patience)
	east := m.secret("east", m.kubeconfigOf("east", m.api.Address))
	m.api.Apply(t, m.namespace, east+"\n---\n"+m.secret("west", m.api.Kubeconfig))
	m.awaitState("east", feed.Healthy, "")
	m.awaitFollowing("east")
	m.api.Delete(t, m.namespace, east)
	m.await("east's objects to go", func() error {
		for ref := range m.records {
			if ref.Source == "east" {
				return fmt.Errorf("%s is still there", ref)
			}
		}
		return nil
	})
	m.awaitWatchesEnded("east")
	m.awaitFollowing("west")
	if err := m.review("east"); !errors.Is(err, errUnknown) {
		t.Errorf("reviewing a token of the removed cluster: %v", err)
	}
}

func TestADeadRemoteIsWaitedForOnlySoLong(t *testing.T) {
	m := newMesh(t)
	relay, kubeconfig := m.api.Relay(t)
	relay.Cut()
	m.api.Apply(t, m.namespace, m.secret("east", kubeconfig))
	m.start(100 * time.Millisecond)
	m.await("readiness", func() error { return unless(m.ready) })
	m.awaitState("east", feed.Degraded, "failed to list")
	relay.Restore()
	m.awaitFollowing("east")
	m.awaitState("east", feed.Healthy, "")
}

func TestSecretsThatAddNoCluster(t *testing.T) {
	m := newMesh(t)
	m.start(harness.Patience)
	m.api.Apply(t, m.api.Namespace(t), m.secret("foreign", m.api.Kubeconfig))
	m.api.Apply(t, m.namespace, strings.Replace(m.secret("unlabelled", m.api.Kubeconfig), `"true"`, `"false"`, 1))
	usurper := m.secret(multicluster.SourceName, m.api.Kubeconfig)
	m.api.Apply(t, m.namespace, usurper)

	ref := registry.Ref{Source: multicluster.SourceName, Kind: "Secret", Namespace: m.namespace, Name: multicluster.SourceName}
	m.await("the report", func() error { return unless(strings.Contains(fmt.Sprint(m.records[ref].Problems), "has this name")) })
	if sources := m.feed.Status(); len(sources) != 1 || len(m.records) != 1 || m.records[ref].Value != nil {
		t.Errorf("the sources are %+v, and the records %+v", sources, m.records)
	}
	m.api.Delete(t, m.namespace, usurper)
	m.await("the report to go", func() error { return unless(len(m.records) == 0) })
}
