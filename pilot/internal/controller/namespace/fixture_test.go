package namespace

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/kubefake"
)

const name = controller.DefaultConfigMap

// A world is a cluster on a fake clock. Each of its methods returns once everything has come to
// rest, and the bubble fails a test that leaves a goroutine behind.
type world struct {
	*testing.T
	cluster *kubefake.Cluster
	admin   *kubefake.Client
}

func inWorld(t *testing.T, test func(world)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := kubefake.New()
		test(world{t, cluster, cluster.Connect()})
	})
}

func (w world) settle(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
	synctest.Wait()
}

func (w world) addNamespace(meta metav1.ObjectMeta) {
	w.Helper()
	meta.UID = types.UID(rand.Text())
	_, err := w.admin.Namespaces().Create(w.Context(), &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
	w.settle(err)
}

func (w world) addNamespaces(names ...string) {
	w.Helper()
	for _, name := range names {
		w.addNamespace(metav1.ObjectMeta{Name: name})
	}
}

func (w world) configMap(namespace string) *corev1.ConfigMap {
	found, err := w.admin.ConfigMaps(namespace).Get(w.Context(), name, metav1.GetOptions{})
	if err != nil {
		return &corev1.ConfigMap{}
	}
	return found
}

func (w world) edit(namespace string, change func(*corev1.ConfigMap)) {
	w.Helper()
	configMap := w.configMap(namespace)
	change(configMap)
	_, err := w.admin.ConfigMaps(namespace).Update(w.Context(), configMap, metav1.UpdateOptions{})
	w.settle(err)
}

func (w world) deleteConfigMap(namespace string) {
	w.Helper()
	w.settle(w.admin.ConfigMaps(namespace).Delete(w.Context(), name, metav1.DeleteOptions{}))
}

// wantRoots takes "" to mean that there should be no ConfigMap.
func (w world) wantRoots(roots string, namespaces ...string) {
	w.Helper()
	synctest.Wait()
	for _, namespace := range namespaces {
		if got := w.configMap(namespace).Data[rootsKey]; got != roots {
			w.Fatalf("namespace %s has roots %q, want %q", namespace, got, roots)
		}
	}
}

// A replica is one process's controller.
type replica struct {
	*Controller
	world   world
	client  *kubefake.Client
	metrics *prometheus.Registry

	mu      sync.Mutex
	roots   string
	changed chan struct{}
	log     strings.Builder
}

func (w world) startReplica(home, roots string) *replica {
	r := &replica{world: w, client: w.cluster.Connect(), metrics: prometheus.NewRegistry(), roots: roots, changed: make(chan struct{})}
	r.Controller = New(Config{
		Client: r.client, ConfigMap: name, Home: home, Logger: slog.New(slog.NewTextHandler(r, nil)), Registerer: r.metrics,
		Roots: func() (string, <-chan struct{}) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.roots, r.changed
		},
	})
	w.start(r.Run)
	return r
}

func (w world) start(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
		synctest.Wait()
	}
	w.Cleanup(stop)
	synctest.Wait()
	return stop
}

func (r *replica) win() (lose func()) { return r.winScope(controller.Scope{ConfigMap: name}) }

func (r *replica) winScope(scope controller.Scope) (lose func()) {
	return r.world.start(func(term context.Context) { r.Lead(term, scope) })
}

func (r *replica) setRoots(roots string) {
	r.mu.Lock()
	close(r.changed)
	r.roots, r.changed = roots, make(chan struct{})
	r.mu.Unlock()
	synctest.Wait()
}

func (r *replica) writes() int { return r.client.Count("configmaps", "create", "update") }

func (r *replica) wantMetric(metric string, want float64) {
	r.world.Helper()
	if got := harness.Gather(r.metrics, metric); got != want {
		r.world.Errorf("%s is %v, want %v", metric, got, want)
	}
}

// Write receives the log.
func (r *replica) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *replica) logged(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), text)
}
