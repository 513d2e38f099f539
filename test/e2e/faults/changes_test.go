package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
)

// A changer makes seeded changes: to the endpoints of the generated Services, which themselves
// stay, and to passing Services that come and go. One goroutine may use it at a time.
type changer struct {
	mesh    *fleet.Mesh
	random  *rand.Rand
	passing [passingServices]bool // which exist
	made    atomic.Int64
}

const (
	passingServices = 10
	passingPrefix   = "passing-"
)

func newChanger(t *testing.T, mesh *fleet.Mesh) *changer {
	c := &changer{mesh: mesh, random: rand.New(rand.NewPCG(*seed, 0))}
	harness.OnFailure(t, func() string { return fmt.Sprintf("repeat with -seed=%d", *seed) })
	t.Cleanup(func() { c.setAllPassing(t, false) })
	return c
}

// persist repeats a write through an outage of the API server.
func persist(write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	for {
		if err := write(ctx); err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// setPassing gives each Service's endpoint a new address, and keeps to a few names so that the mesh does not grow.
func (c *changer) setPassing(n int, exists bool) error {
	namespace, name := fleet.Service(n*services/passingServices).Namespace(), passingPrefix+strconv.Itoa(n)
	ip := c.nextIP()
	c.passing[n] = exists
	return persist(func(ctx context.Context) error {
		if exists {
			return c.mesh.AddService(ctx, namespace, name, ip)
		}
		return c.mesh.RemoveService(ctx, namespace, name)
	})
}

func (c *changer) setAllPassing(t *testing.T, exists bool) {
	t.Helper()
	for n := range passingServices {
		harness.Must(t, c.setPassing(n, exists))
	}
}

var addressesUsed atomic.Int64 // by all tests, which share the mesh

func (c *changer) nextIP() string { return fleet.SpareIP(int(addressesUsed.Add(1))) }

// changeEndpoint returns how a proxy shows that it has the change.
func (c *changer) changeEndpoint() (func(xdstest.Config) bool, error) {
	service, ip := fleet.Service(c.random.IntN(services)), c.nextIP()
	return fleet.HasEndpoint(service.Cluster(), ip), persist(func(ctx context.Context) error { return c.mesh.SetEndpoints(ctx, service, ip) })
}

func (c *changer) anyEndpoint() error {
	_, err := c.changeEndpoint()
	return err
}

func (c *changer) anything() error {
	if n := c.random.IntN(2 * passingServices); n < passingServices {
		return c.setPassing(n, !c.passing[n])
	}
	return c.anyEndpoint()
}

// reach makes one more change, and waits until the proxies have it.
func (c *changer) reach(t *testing.T, proxies fleet.Fleet) {
	t.Helper()
	arrived, err := c.changeEndpoint()
	harness.Must(t, err)
	proxies.Await(t, arrived)
}

// keep makes changes at the pace of the flag, until stop is called.
func (c *changer) keep(t *testing.T, change func() error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var changing errgroup.Group
	changing.Go(func() error {
		for tick := time.Tick(*pace); ctx.Err() == nil; <-tick {
			if err := change(); err != nil {
				return err
			}
			c.made.Add(1)
		}
		return nil
	})
	stop = sync.OnceFunc(func() {
		cancel()
		if err := changing.Wait(); err != nil {
			t.Errorf("changing the mesh: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// awaitMore waits until keep has made n more changes.
func (c *changer) awaitMore(t *testing.T, n int64) {
	t.Helper()
	want := c.made.Load() + n
	harness.Eventually(t, "changes", func() error {
		if left := want - c.made.Load(); left > 0 {
			return fmt.Errorf("%d to go", left)
		}
		return nil
	})
}
