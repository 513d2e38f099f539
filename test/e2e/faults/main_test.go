package faults

import (
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
	"github.com/fairway-mesh/fairway/xds"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the changes that are made")
	rounds = flag.Int("rounds", 1, "how many times each fault is repeated")
	pace   = flag.Duration("pace", 50*time.Millisecond, "time between the changes that are made in the background")
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

const services = 2 * fleet.ServicesPerNamespace

var sharedMesh = harness.Shared(func(t testing.TB) *fleet.Mesh { return fleet.StartMesh(t, services) })

func startReplica(t *testing.T, kubeconfig string, args ...string) *harness.Discovery {
	t.Helper()
	harness.RequirePrivateNetwork(t) // where pods can reach it, and 2,000 connections use up nobody else's ports
	return harness.StartDiscovery(t, append(args, "--kubeconfig="+kubeconfig, "--namespace="+fleet.RootNamespace,
		"--grpcAddr="+harness.HostPort(harness.HostIP, 0))...)
}

func plaintext(t *testing.T, replica *harness.Discovery) xdstest.Options {
	return xdstest.Options{Address: replica.Address(t, "grpcAddr")}
}

// mixVariants has every fourth proxy speak state of the world.
func mixVariants(all []xdstest.Options) []xdstest.Options {
	for i := 3; i < len(all); i += 4 {
		all[i].Variant = xds.StateOfTheWorld
	}
	return all
}

// wantColdStart waits for each proxy to hold what a new replica sends it, and returns that replica.
func wantColdStart(t *testing.T, mesh *fleet.Mesh, proxies fleet.Fleet) *harness.Discovery {
	t.Helper()
	cold, twins := startReplica(t, mesh.API.Kubeconfig), map[string]*xdstest.Client{}
	options := plaintext(t, cold)
	for _, p := range proxies {
		if options.Node = p.Options.Node; twins[options.Node.Id] == nil {
			twins[options.Node.Id] = xdstest.Connect(t, options)
		}
		// The twin stays connected because a first listing, from the API server's cache, may lag a little.
		cold.Await(t, "proxy "+options.Node.Id+" to equal a cold start", func() error {
			return errors.Join(p.Incomplete(), p.Held().Diff(twins[options.Node.Id].AwaitComplete(t)))
		})
	}
	return cold
}

func awaitStreams(t *testing.T, replica *harness.Discovery, want int) {
	t.Helper()
	replica.Await(t, "streams", func() error {
		if got := replica.Metric(t, "fairway_xds_streams"); got != float64(want) {
			return fmt.Errorf("there are %v, want %d", got, want)
		}
		return nil
	})
}
