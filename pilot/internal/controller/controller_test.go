package controller

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

func scopeOf(t *testing.T, configMap string, selectors ...string) Scope {
	t.Helper()
	scope := Scope{ConfigMap: configMap, Selectors: meshconfig.Selectors{}}
	for _, text := range selectors {
		selector, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		scope.Selectors = append(scope.Selectors, selector)
	}
	return scope
}

// The names are fixed: replicas of two releases must find the same Lease during an upgrade.
func TestLeaseIsNamedAfterTheWork(t *testing.T) {
	for _, c := range []struct {
		scope Scope
		want  string
	}{
		{scopeOf(t, DefaultConfigMap), "fairway-leader"},
		{scopeOf(t, "other-roots"), "fairway-leader-a9a29e604b"},
		{scopeOf(t, DefaultConfigMap, "team=a"), "fairway-leader-dd65859da7"},
		{scopeOf(t, DefaultConfigMap, "team=a,env=prod", "team=b"), "fairway-leader-c29d0f1d07"},
		{scopeOf(t, DefaultConfigMap, "team=b", "env=prod,team=a", "team=b"), "fairway-leader-c29d0f1d07"},
	} {
		if got := c.scope.Lease(); got != c.want {
			t.Errorf("%v: Lease %s, want %s", c.scope, got, c.want)
		}
	}
}

// unopposed wins every election.
type unopposed struct{}

func (unopposed) Run(ctx context.Context, _ string, lead func(context.Context)) error {
	lead(ctx)
	return nil
}

type recorder struct {
	runs   int
	leases []string
}

func (r *recorder) Run(ctx context.Context) {
	r.runs++
	<-ctx.Done()
}

func (r *recorder) Lead(term context.Context, scope Scope) {
	r.leases = append(r.leases, scope.Lease())
	<-term.Done()
}

func TestNewScopeBeginsNewTermOnTheSameInformers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all, some := scopeOf(t, DefaultConfigMap), scopeOf(t, DefaultConfigMap, "team=a")
		var scope atomic.Pointer[Scope]
		scope.Store(&all)
		changed, r := make(chan struct{}), &recorder{}
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			defer cancel()
			for _, next := range []Scope{all, some, some, all} {
				synctest.Wait()
				scope.Store(&next)
				changed <- struct{}{}
			}
			synctest.Wait()
		}()
		manager := Manager{Elector: unopposed{}, Controllers: []Controller{r}, Scope: func() Scope { return *scope.Load() }, Changed: changed}
		if err := manager.Run(ctx); err != nil {
			t.Fatal(err)
		}
		if want := []string{all.Lease(), some.Lease(), all.Lease()}; !slices.Equal(r.leases, want) || r.runs != 1 {
			t.Errorf("led %v with informers run %d times; want %v and once", r.leases, r.runs, want)
		}
	})
}
