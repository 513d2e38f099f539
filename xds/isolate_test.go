package xds_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

// Whichever resources a client rejects, and whatever changes meanwhile, all the others arrive, the
// status names just those, and once they are mended or deleted the client holds what a new one would.
func TestAllButTheRejectedResourcesArrive(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
				isolate(t, f, variant, rand.New(rand.NewPCG(seed, 1)))
			})
		})
	}
}

func isolate(t *testing.T, f *fixture, variant xds.Variant, random *rand.Rand) {
	options, types := f.options(variant), []string{cds, eds, lds, rds}
	if variant == xds.Delta { // in the other, the client can read the names of only Envoy's types
		options.Subscribe, types = map[string][]string{cds: nil, lds: nil, textType: nil}, append(types, textType)
	}
	m := faultyMesh{random: random, faultyType: types[random.IntN(len(types))], size: 2 + random.IntN(40), deleted: map[int]bool{}}
	m.revisions = map[string]map[int]int{cds: {}, eds: {}, lds: {}, rds: {}, textType: {}}
	faultyBodies, namesFault := m.faultyBodies(), random.IntN(2) == 0
	tolerant := options
	options.Inspect = func(r xdstest.Response, _ xdstest.Config) error {
		switch i := slices.IndexFunc(r.Resources, func(r xdstest.Resource) bool { return faultyBodies[r.Body()] }); {
		case i < 0:
			return nil
		case namesFault:
			return fmt.Errorf("%s: refused", r.Resources[i].Name)
		}
		return errors.New("refused")
	}

	// The first fault is there when the client starts, or comes later.
	if random.IntN(2) == 0 {
		m.breakOne()
	}
	f.publish(m.snapshot())
	client := xdstest.Connect(t, options)
	for range 15 {
		switch random.IntN(6) {
		case 0:
			m.breakOne()
		case 1:
			client.Stall()
		case 2:
			client.Resume()
			if synctest.Wait(); variant == xds.Delta && random.IntN(2) == 0 {
				client.Reconnect("")
			}
		}
		m.editSome()
		f.publish(m.snapshot())
		if random.IntN(2) == 0 {
			synctest.Wait()
		}
	}
	m.breakOne()
	f.publish(m.snapshot())
	client.Resume()
	time.Sleep(time.Second) // well short of any timeout or pause
	synctest.Wait()

	var rejected []string
	for _, state := range f.Streams()[0].Types {
		if state.Rejection != nil {
			rejected = append(rejected, state.Rejection.Names...)
		}
	}
	held, want, faulty := client.Held(), xdstest.Fetch(t, tolerant), []string(nil)
	for _, name := range want.Names(m.faultyType) {
		if faultyBodies[want[m.faultyType][name].Body()] {
			faulty = append(faulty, name)
			for _, typeURL := range map[string][]string{cds: {cds, eds}, eds: {eds}, lds: {lds, rds}, rds: {rds}, textType: {textType}}[m.faultyType] {
				delete(want[typeURL], name)
				delete(held[typeURL], name)
			}
		}
	}
	if err := held.Diff(want); err != nil || !slices.Equal(rejected, faulty) {
		t.Fatalf("the status has %q as rejected, want %q; the client: %v", rejected, faulty, err)
	}

	nacks := client.Stats().Rejected
	m.editSome()
	f.publish(m.snapshot())
	time.Sleep(time.Minute)
	if again := client.Stats().Rejected - nacks; again > 0 {
		t.Errorf("faulty content was sent %d more times", again)
	}

	m.mendAll()
	f.publish(m.snapshot())
	time.Sleep(time.Second)
	synctest.Wait()
	for _, state := range f.Streams()[0].Types {
		if state.State != xds.Synced {
			t.Errorf("with no fault left: %+v %+v", state, state.Rejection)
		}
	}
	must(t, client.Held().Diff(xdstest.Fetch(t, tolerant)))
}

// A faultyMesh has services with one resource of each type, all named like the service.
type faultyMesh struct {
	random     *rand.Rand
	size       int
	faultyType string
	revisions  map[string]map[int]int // by type and service
	deleted    map[int]bool
}

const faultyRevision = 1000

func serviceResource(typeURL string, service, revision int) *xds.Resource {
	name := fmt.Sprint("service-", service)
	switch typeURL {
	case cds:
		return cluster(name, revision)
	case eds:
		return endpoints(name, 1+revision)
	case lds:
		return listener(name, 1+revision, name)
	case rds:
		return route(name, fmt.Sprint("cluster-", revision))
	}
	return text(name, fmt.Sprint(name, " ", revision))
}

func (m *faultyMesh) faultyBodies() map[string]bool {
	bodies := map[string]bool{}
	for service := range m.size {
		bodies[string(serviceResource(m.faultyType, service, faultyRevision).Bytes())] = true
	}
	return bodies
}

func (m *faultyMesh) isFaulty(service int) bool {
	return m.revisions[m.faultyType][service] == faultyRevision
}

func (m *faultyMesh) breakOne() {
	service := m.random.IntN(m.size)
	m.revisions[m.faultyType][service] = faultyRevision
	delete(m.deleted, service)
}

// editSome changes, deletes and restores services, but leaves the faults as they are.
func (m *faultyMesh) editSome() {
	for range 1 + m.random.IntN(m.size) {
		service, typeURL := m.random.IntN(m.size), slices.Sorted(maps.Keys(m.revisions))[m.random.IntN(len(m.revisions))]
		if !m.isFaulty(service) || typeURL != m.faultyType {
			m.revisions[typeURL][service] = m.random.IntN(3)
		}
		if !m.isFaulty(service) {
			m.deleted[service] = m.random.IntN(4) == 0
		}
	}
}

func (m *faultyMesh) mendAll() {
	for service := range m.size {
		if m.isFaulty(service) {
			m.revisions[m.faultyType][service], m.deleted[service] = m.random.IntN(3), m.random.IntN(2) == 0
		}
	}
}

func (m *faultyMesh) snapshot() (snapshot xds.Snapshot) {
	for typeURL, revisions := range m.revisions {
		for service := range m.size {
			if !m.deleted[service] {
				snapshot = with(snapshot, serviceResource(typeURL, service, revisions[service]))
			}
		}
	}
	return snapshot
}
