// Package istiod tells whether an istiod answers for Istio's GatewayClass, by the Leases that its
// gateway controllers hold.
package istiod

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

// SourceName is the name of the [Source].
const SourceName = "istiod"

const (
	leasePrefix = "istio-gateway-" // then the controller, and istiod's revision
	// grace is how long after its last renewal an istiod counts as gone. It outlasts a restart.
	grace    = 2 * time.Minute
	interval = 5 * time.Second
	retry    = time.Second
	timeout  = 30 * time.Second
)

// A Lister lists the Leases of istiod's namespace.
type Lister interface {
	List(ctx context.Context, options metav1.ListOptions) (*coordinationv1.LeaseList, error)
}

// A Source delivers a [gatewaystate.Istiod] for as long as there is one. It looks in one namespace
// only, or anybody who may write a Lease could take Istio's class away.
type Source struct {
	Leases Lister
}

// Name implements [registry.Source].
func (Source) Name() string { return SourceName }

// Run implements [registry.Source]. It polls, since a Lease runs out with no event.
func (s Source) Run(ctx context.Context, sink registry.Sink) error {
	known, present := false, false
	for {
		live, err := s.look(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if apierrors.IsForbidden(err) && !known {
			live, err = true, fmt.Errorf("the class istio is left alone, in case an istiod owns it: %w", err)
		} else if err != nil {
			live = present
		}
		sink.SetHealth(err)
		if live != present {
			record := registry.Record{Ref: registry.Ref{Source: SourceName, Kind: "Lease", Name: SourceName}}
			if live {
				record.Value = &gatewaystate.Istiod{}
			}
			sink.Apply(record)
		}
		known, present = known || err == nil, live
		pause := retry
		if known || present {
			sink.Synced()
			pause = interval
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (s Source) look(ctx context.Context) (live bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	leases, err := s.Leases.List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(leases.Items, func(lease coordinationv1.Lease) bool {
		return strings.HasPrefix(lease.Name, leasePrefix) && lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) < grace
	}), nil
}
