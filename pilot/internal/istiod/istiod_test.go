package istiod

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/registry/sourcetest"
)

type leases struct {
	mu   sync.Mutex
	list coordinationv1.LeaseList
	err  error
}

func (l *leases) List(context.Context, metav1.ListOptions) (*coordinationv1.LeaseList, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.list.DeepCopy(), l.err
}

func (l *leases) renew(name string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = err
	l.list.Items = []coordinationv1.Lease{{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())}}}
}

func TestIstiodCountsWhileItRenewsAGatewayLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &leases{err: apierrors.NewForbidden(coordinationv1.Resource("leases"), "", errors.New("no"))}
		recorder := sourcetest.Start(t, Source{Leases: cluster})
		require := func(after time.Duration, when string, present, degraded bool) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if s := recorder.State(); !s.Synced || len(s.Records) > 0 != present || s.Health != nil != degraded {
				t.Errorf("%s: %+v", when, s)
			}
		}
		require(0, "without the right to look", true, true)
		cluster.renew("fairway-leader", nil)
		require(interval, "with another's Lease", false, false)
		cluster.renew("istio-gateway-deployment-default", nil)
		require(interval, "with istiod's Lease", true, false)
		require(grace/2, "while istiod restarts", true, false)
		cluster.renew("istio-gateway-deployment-default", errors.New("away"))
		require(2*grace, "while the API server is away", true, true)
		cluster.renew("istio-gateway-deployment-default", nil)
		require(grace+interval, "once istiod is gone", false, false)
	})
}
