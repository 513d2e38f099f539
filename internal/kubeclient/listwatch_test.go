package kubeclient_test

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/internal/kubeclient"
)

// A listOnlyClient answers lists, and fails each watch in one way.
type listOnlyClient struct {
	watcher watch.Interface
	err     error
	calls   []string
}

func (c *listOnlyClient) List(_ context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	c.calls = append(c.calls, "list "+options.FieldSelector)
	return &corev1.PodList{}, nil
}

func (c *listOnlyClient) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	c.calls = append(c.calls, "watch "+options.FieldSelector)
	return c.watcher, c.err
}

func TestAReflectorListsFirstAndReportsAFailedWatch(t *testing.T) {
	for want, client := range map[string]*listOnlyClient{
		"failed to watch pods: connection refused":       {err: syscall.ECONNREFUSED},
		"failed to watch pods: the connection timed out": {watcher: watch.NewEmptyWatch()},
	} {
		source := kubeclient.NewListWatch("pods", client, "a=b")
		source.Watching = func() { t.Error("a failed watch counts as established") }
		reflector := cache.NewReflector(source.ForReflector(), &corev1.Pod{}, cache.NewStore(cache.MetaNamespaceKeyFunc), 0)
		err := reflector.ListAndWatchWithContext(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || !slices.Equal(client.calls, []string{"list a=b", "watch a=b"}) {
			t.Errorf("after %q: got %v, want %q", client.calls, err, want)
		}
	}
}
