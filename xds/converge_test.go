package xds_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

var seeds = flag.Uint64("seeds", 25, "how many random histories each property test tries")

// Whatever is published and whenever clients stall or reconnect, each comes to hold what a new one
// would, and on the way is never routed to a cluster that it lacks.
func TestClientsConverge(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inBubble(t, xds.Options{}, func(t *testing.T, f *fixture) { converge(t, f, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func converge(t *testing.T, f *fixture, random *rand.Rand) {
	f.publish(randomSnapshot(random, xds.Snapshot{}))
	var (
		kinds   []xdstest.Options
		clients []*xdstest.Client
	)
	for _, variant := range []xds.Variant{xds.Delta, xds.StateOfTheWorld} {
		envoy, proxyless := f.options(variant), f.options(variant)
		proxyless.Subscribe = map[string][]string{lds: {"l0", "l1"}}
		kinds = append(kinds, envoy, proxyless)
	}
	// In the other variant nothing tells the server what a client that reconnects still routes to.
	kinds[0].Inspect = func(r xdstest.Response, held xdstest.Config) error {
		for _, name := range r.Removed {
			if r.TypeURL == cds && routesTo(held, name) {
				t.Errorf("cluster %s was removed while a route named it", name)
			}
		}
		return nil
	}
	for _, options := range kinds {
		clients = append(clients, xdstest.Connect(t, options))
	}

	for range 60 {
		switch client := clients[random.IntN(len(clients))]; random.IntN(10) {
		case 0, 1:
			client.Reconnect("")
		case 2:
			client.Stall()
		case 3:
			client.Resume()
		case 4, 5:
			synctest.Wait()
		default:
			f.publish(randomSnapshot(random, f.latest()))
		}
	}
	for _, client := range clients {
		client.Resume()
	}
	time.Sleep(time.Second) // well short of any timeout, so none of them is relied on
	synctest.Wait()
	for i, client := range clients {
		if err := client.Held().Diff(xdstest.Fetch(t, kinds[i])); err != nil || len(client.When(nil)) == 0 {
			t.Errorf("client %d is incomplete, or differs from a new one: %v", i, err)
		}
	}
	synctest.Wait()
	for _, stream := range f.Streams() {
		for _, state := range stream.Types {
			if state.State != xds.Synced {
				t.Errorf("%s stream: %+v", stream.Variant, state)
			}
		}
	}
}

func routesTo(held xdstest.Config, cluster string) bool {
	for name := range held[rds] {
		if held.Has(rds, name, cluster) {
			return true
		}
	}
	return false
}

// randomSnapshot returns a consistent configuration, sometimes built on the previous one's sets.
func randomSnapshot(random *rand.Rand, previous xds.Snapshot) xds.Snapshot {
	var (
		next     xds.Snapshot
		clusters []string
	)
	for i := range 6 {
		if name := "cluster" + strconv.Itoa(i); i == 0 || random.IntN(3) > 0 {
			clusters = append(clusters, name)
			next = with(next, cluster(name, random.IntN(5)/4), endpoints(name, 1+random.IntN(2)))
		}
	}
	for i := range 3 {
		if name := "r" + strconv.Itoa(i+random.IntN(4)/3); random.IntN(5) > 0 {
			next = with(next, listener("l"+strconv.Itoa(i), 80+i, name), route(name, clusters[random.IntN(len(clusters))]))
		}
	}
	if random.IntN(2) == 0 {
		return next
	}
	for _, typeURL := range []string{cds, eds, lds, rds} {
		set := previous.Get(typeURL).Edit()
		for name := range previous.Get(typeURL).All() {
			if _, stays := next.Get(typeURL).Get(name); !stays {
				set.Delete(name)
			}
		}
		for _, r := range next.Get(typeURL).All() {
			set.Put(r)
		}
		next = next.With(typeURL, set.Set())
	}
	return next
}
