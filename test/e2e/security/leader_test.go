package security

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const (
	started   = "ResponseStarted"
	completed = "ResponseComplete"
)

// awaitLeader returns the one that leads, and the others.
func awaitLeader(t *testing.T, replicas ...*replica) (*replica, []*replica) {
	t.Helper()
	var i int
	harness.Eventually(t, "a leader", func() error {
		if i = slices.IndexFunc(replicas, func(r *replica) bool { return r.metric("fairway_leader") == 1 }); i < 0 {
			return errors.New("none leads")
		}
		return nil
	})
	return replicas[i], slices.Delete(slices.Clone(replicas), i, i+1)
}

func (m *mesh) startThree(args ...string) []*replica {
	replicas := []*replica{m.launch("a", args...), m.launch("b", args...), m.launch("c", args...)}
	for _, r := range replicas {
		r.AwaitReady(m.t)
	}
	return replicas
}

func TestOneOfThreeWritesAndTheOthersNeverWatch(t *testing.T) {
	t.Parallel()
	m := newMesh(t)
	replicas := m.startThree(withTLS)
	leader, followers := awaitLeader(t, replicas...)
	roots, shop := m.roots(), m.addNamespace()
	m.awaitRoots(shop, roots)
	m.Apply(t, shop, serviceEntry("db", "db.example.com"))
	m.awaitAddresses(shop, "db")

	// They raced for the root, and all sign under the one that won.
	for _, r := range replicas {
		if chain, err := r.issue(roots, m.Token(t, shop, "cart", audience), certificateRequest{}); err != nil || chain.roots != roots {
			t.Errorf("%s does not sign under the published root: %v", r.user, err)
		}
	}
	harness.Eventually(t, "the audit log to show the leader's work", func() error {
		return errors.Join(differs(leader.requests(started, "configmaps", "watch"), 1),
			differs(leader.requests(completed, "serviceentries", "patch") > 0, true))
	})
	for _, r := range followers {
		if n := r.requests(started, "configmaps", "watch") + r.requests(completed, "configmaps", "get", "list", "create", "update") +
			r.requests(completed, "serviceentries", "patch"); n > 0 {
			t.Errorf("the follower %s sent %d requests that only a leader should", r.user, n)
		}
	}

	// The Lease would hold for an hour, had it not been released.
	harness.Must(t, leader.Stop(t))
	successor, _ := awaitLeader(t, followers...)
	m.awaitRoots(m.addNamespace(), roots)
	successor.awaitMetric(1, "fairway_controller_writes_total") // all else was right already
}

func TestNewNamespacesAreServedAfterTheLeaderIsKilledOrCutOff(t *testing.T) {
	t.Parallel()
	m := newMesh(t)
	first, rest := awaitLeader(t, m.startThree("--leaseDuration=3s", "--leaseRenewDeadline=2s")...)
	roots := m.roots()

	first.Kill()
	m.awaitRoots(m.addNamespace(), roots)

	second, rest := awaitLeader(t, rest...)
	second.relay.Cut()
	m.awaitRoots(m.addNamespace(), roots)
	second.awaitMetric(0, "fairway_leader")
	second.AwaitReady(t)

	rest[0].Kill()
	late := m.addNamespace()
	second.relay.Restore()
	m.awaitRoots(late, roots)
}

func TestTwentyTermsLeaveCountsFlat(t *testing.T) {
	t.Parallel()
	m := newMesh(t)
	r := m.start("a")
	roots := m.roots()
	leases := m.Client.CoordinationV1().Leases(m.home)
	list, err := leases.List(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	handTo := func(holder string) {
		patch := fmt.Appendf(nil, `{"spec": {"holderIdentity": %q}}`, holder)
		_, err := leases.Patch(t.Context(), list.Items[0].Name, types.MergePatchType, patch, metav1.PatchOptions{})
		harness.Must(t, err)
	}
	loseAndWin := func() {
		handTo("another")
		r.awaitMetric(0, "fairway_leader")
		harness.Must(t, differs(r.metric("fairway_controller_event_handlers"), 0))
		namespace := m.addNamespace()
		handTo("")
		m.awaitRoots(namespace, roots)
		r.awaitMetric(4, "fairway_controller_event_handlers") // on namespaces, ConfigMaps, ServiceEntries and CRDs
	}

	loseAndWin()
	goroutines := r.metric("go_goroutines")
	for range 20 {
		loseAndWin()
	}
	r.Await(t, "its goroutines to settle", func() error {
		const passing = 8 // those of requests and scrapes; a leak would be at least one a term
		if now := r.metric("go_goroutines"); now > goroutines+passing {
			return fmt.Errorf("%v goroutines, up from %v", now, goroutines)
		}
		return nil
	})
	t.Logf("goroutines: %v after 2 terms, %v after 22", goroutines, r.metric("go_goroutines"))
	harness.Must(t, differs(r.metric("fairway_leader_terms_total"), 22))
	// The registry has a watch of its own on namespaces and on ServiceEntries.
	for resource, want := range map[string]int{"configmaps": 1, "namespaces": 2, "serviceentries": 2} {
		harness.Eventually(t, "open watches on "+resource, func() error {
			return differs(r.requests(started, resource, "watch")-r.requests(completed, resource, "watch"), want)
		})
	}
	harness.Must(t, differs(r.requests(completed, "configmaps", "list"), 1))
}

func TestControlPlanesWithDifferentWorkEachLead(t *testing.T) {
	t.Parallel()
	m := newMesh(t)
	m.start("a")
	roots, second, third := m.roots(), m.Namespace(t), m.Namespace(t)
	m.label(second, second)
	m.label(third, third)

	config := harness.WriteFile(t, "mesh.yaml", selecting(second))
	m.start("b", "--meshConfig="+config)
	m.awaitRoots(second, roots)
	harness.Must(t, os.WriteFile(config, []byte(selecting(third)), 0o600))
	m.awaitRoots(third, roots)

	m.start("c", "--rootCertConfigMap=other-roots")
	harness.Eventually(t, "the ConfigMap of another name", func() error {
		_, err := m.configMap(m.home, "other-roots")
		return err
	})
}
