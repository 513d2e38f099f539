// Package kubefake is an in-memory cluster for unit tests that run under testing/synctest.
//
// It is client-go's object tracker plus the one rule that the tracker lacks and the writers here rely
// on: an update fails unless it names the latest resource version.
package kubefake

import (
	"errors"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	coordinationv1fake "k8s.io/client-go/kubernetes/typed/coordination/v1/fake"
	corev1fake "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"
)

// ErrAway is what a client that is cut off gets.
var ErrAway = errors.New("the API server is away")

// A Cluster holds objects of the built-in kinds.
type Cluster struct {
	mu      sync.Mutex
	tracker clienttesting.ObjectTracker
	version int
}

// New returns an empty cluster.
func New() *Cluster {
	return &Cluster{tracker: clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())}
}

// A Client is one party's connection. It records its requests, and can have them fail.
type Client struct {
	*corev1fake.FakeCoreV1
	Coordination *coordinationv1fake.FakeCoordinationV1

	mu      sync.Mutex
	refusal func(clienttesting.Action) error
	watches []watch.Interface
}

// Connect returns a new client.
func (c *Cluster) Connect() *Client {
	fake := &clienttesting.Fake{}
	client := &Client{FakeCoreV1: &corev1fake.FakeCoreV1{Fake: fake}, Coordination: &coordinationv1fake.FakeCoordinationV1{Fake: fake}}
	fake.AddReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if err := client.refuses(action); err != nil {
			return true, nil, err
		}
		return c.serve(action)
	})
	fake.AddWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
		if err := client.refuses(action); err != nil {
			return true, nil, err
		}
		w, err := c.tracker.Watch(action.GetResource(), action.GetNamespace(), action.(clienttesting.WatchActionImpl).ListOptions)
		client.mu.Lock()
		defer client.mu.Unlock()
		client.watches = append(client.watches, w)
		return true, w, err
	})
	return client
}

func (c *Cluster) serve(action clienttesting.Action) (bool, runtime.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if write, ok := action.(clienttesting.CreateAction); ok { // an update is one too
		object, resource := write.GetObject().(metav1.Object), action.GetResource()
		stored, err := c.tracker.Get(resource, action.GetNamespace(), object.GetName())
		if err == nil && action.GetVerb() == "update" && stored.(metav1.Object).GetResourceVersion() != object.GetResourceVersion() {
			return true, nil, apierrors.NewConflict(resource.GroupResource(), object.GetName(), errors.New("it has changed"))
		}
		c.version++
		object.SetResourceVersion(strconv.Itoa(c.version))
	}
	return clienttesting.ObjectReaction(c.tracker)(action)
}

// Refuse fails each request for which refusal returns an error. Nil lets all through again.
func (c *Client) Refuse(refusal func(clienttesting.Action) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusal = refusal
}

func (c *Client) refuses(action clienttesting.Action) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusal == nil {
		return nil
	}
	return c.refusal(action)
}

// Cut ends the client's watches, and fails its requests until Refuse(nil).
func (c *Client) Cut() {
	c.Refuse(func(clienttesting.Action) error { return ErrAway })
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.watches {
		w.Stop()
	}
	c.watches = nil
}

// Count returns how many requests with one of the verbs the client has sent for a resource.
func (c *Client) Count(resource string, verbs ...string) (count int) {
	for _, action := range c.Actions() {
		for _, verb := range verbs {
			if action.Matches(verb, resource) {
				count++
			}
		}
	}
	return count
}
