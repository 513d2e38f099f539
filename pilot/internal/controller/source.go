package controller

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/internal/kubeclient"
)

const (
	listTimeout   = 90 * time.Second
	firstListWait = 100 * time.Millisecond
	maxListWait   = 3 * time.Second // before a jitter of up to as much again
)

// NewSource returns those of a client's objects that match a field selector, which may be empty.
func NewSource[List runtime.Object](resource string, client kubeclient.Client[List], fieldSelector string) kubeclient.ListWatch {
	source := kubeclient.NewListWatch(resource, client, fieldSelector)
	// The reflector would settle for an older state, from which a new leader must not work.
	source.List = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		return client.List(ctx, metav1.ListOptions{LabelSelector: options.LabelSelector, FieldSelector: options.FieldSelector})
	}
	return source
}

// A persistent source sits out an outage by itself. Left to client-go, the pauses would grow to a
// minute, and the pods of a new namespace would wait that long after the API server was back.
type persistent struct {
	kubeclient.ListWatch
	logger *slog.Logger
}

func (p persistent) listWatch() cache.ListerWatcher {
	source := p.ListWatch
	source.List = p.listUntilAnswered
	return source.ForReflector()
}

func (p persistent) listUntilAnswered(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	reported := false
	for pause := firstListWait; ; pause = min(2*pause, maxListWait) {
		list, err := p.List(ctx, options)
		if err == nil || ctx.Err() != nil {
			return list, err
		}
		// A custom resource is not found until its CRD is installed, which is no fault.
		if !reported && !apierrors.IsNotFound(err) {
			reported = true
			p.logger.Warn("cannot list, and will keep trying", "resource", p.Resource, "error", err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait.Jitter(pause, 1)):
		}
	}
}

func (p persistent) report(ctx context.Context, _ *cache.Reflector, err error) {
	if ctx.Err() == nil {
		p.logger.Warn("cannot watch, and will list again", "resource", p.Resource, "error", err)
	}
}
