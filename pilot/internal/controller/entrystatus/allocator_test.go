package entrystatus

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/cache"
	"pgregory.net/rapid"
)

// A cluster is some entries, each younger than those before it, whose addresses can be settled.
type cluster struct {
	allocator
	objects []*unstructured.Unstructured
	indexer cache.TypedIndexer[*entry]
}

func newCluster(pools ...string) *cluster {
	c := &cluster{allocator: allocator{pools: istioPools}}
	if len(pools) > 0 {
		c.pools = nil
		for _, pool := range pools {
			c.pools = append(c.pools, netip.MustParsePrefix(pool))
		}
	}
	shared := cache.NewSharedIndexInformer(&cache.ListWatch{}, nil, 0, cache.TypedIndexersToIndexers(indexes()))
	c.indexer = cache.NewTypedSharedIndexInformer[*entry](shared).GetTypedIndexer()
	c.lookup = func(index, key string) []*entry {
		found, _ := c.indexer.ByTypedIndex(index, key)
		return found
	}
	return c
}

// parse makes an object from "namespace/name" and the YAML of its spec's and its status's fields.
func parse(name, spec, status string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	text := fmt.Sprintf("# flow style\n{apiVersion: networking.istio.io/v1, kind: ServiceEntry, spec: {%s}, status: {%s}}", spec, status)
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		panic(err)
	}
	namespace, name, _ := strings.Cut(name, "/")
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

func (c *cluster) add(name, spec, addresses string) {
	object := parse(name, spec, "addresses: ["+addresses+"]")
	object.SetCreationTimestamp(metav1.NewTime(time.Unix(int64(1+len(c.objects)), 0)))
	c.objects = append(c.objects, object)
	_ = c.indexer.Add(readEntry(object))
}

func (c *cluster) entry(name string) *entry {
	found, _, _ := c.indexer.GetByKey(name)
	return found.(*entry)
}

// settle gives each entry its addresses, the youngest first, until none changes. It returns the number of writes.
func (c *cluster) settle() (writes int, err error) {
	for before := -1; writes > before && writes < 1000; {
		before, err = writes, nil
		for _, object := range slices.Backward(c.objects) {
			e := c.entry(object.GetNamespace() + "/" + object.GetName())
			addresses, lack := c.addressesFor(e)
			if err = errors.Join(err, lack); (status{addresses: addresses}).sameAddresses(e) {
				continue
			}
			object.Object["status"] = map[string][]address{"addresses": addresses}
			_ = c.indexer.Update(readEntry(object))
			writes++
		}
	}
	return writes, err
}

func (c *cluster) values(name string) string {
	var values []string
	for _, stored := range c.entry(name).addresses {
		values = append(values, stored.Value)
	}
	return strings.Join(values, " ")
}

const (
	db       = "hosts: [db.example.com], resolution: DNS"
	dbStored = "{host: db.example.com, value: 240.240.0.1}, {host: db.example.com, value: '2001:2::1'}"
	dbValues = "240.240.0.1 2001:2::1"
	// The addresses that the hash gives. Replicas of two releases should agree on them.
	shopDB = "240.240.245.87 2001:2::f557"
	bankDB = "240.240.57.176 2001:2::39b0"
)

func TestAllocation(t *testing.T) {
	type given struct{ name, spec, stored, want string }
	for name, entries := range map[string][]given{
		"a new host gets one address of each family": {{"shop/db", db, "", shopDB}},
		"what istiod gave is kept":                   {{"shop/db", db, dbStored, dbValues}},
		"so is an address from another range": {
			{"shop/db", db, "{host: DB.example.com., value: 198.18.0.1}, {host: db.example.com, value: '2001:2::1'}", "198.18.0.1 2001:2::1"},
		},
		"reusing a host disturbs nobody": {
			{"shop/db", db, dbStored, dbValues}, {"shop/also-db", db, "", dbValues}, {"bank/db", db, "", bankDB},
		},
		"on a clash the older keeps it": {{"shop/db", db, dbStored, dbValues}, {"bank/db", db, dbStored, bankDB}},
		"but not against a user's address": {
			{"shop/db", db, dbStored, shopDB}, {"bank/own", db + ", addresses: [240.240.0.1/32, '2001:2::1']", "", ""},
		},
		"a range takes nothing away": {
			{"shop/db", db, dbStored, dbValues}, {"bank/all", "hosts: [all.example.com], addresses: [0.0.0.0/0]", "", ""},
		},
		"leftovers are cleared": {
			{"shop/renamed", "hosts: ['*.example.com'], resolution: STATIC", dbStored, ""},
			{"shop/passthrough", "hosts: [db.example.com]", dbStored, ""},
			{"shop/db", db, dbStored + ", {host: gone.example.com, value: 240.240.0.2}, {host: db.example.com, value: 240.240.0.3}", dbValues},
		},
		"rubbish is replaced": {
			{"shop/db", db, "{host: db.example.com, value: 127.0.0.1}, {host: db.example.com, value: 7}, {value: x}, 3", shopDB},
		},
		"an invalid entry keeps its addresses": {{"shop/db", db + ", exportTo: [Not_A_Name]", dbStored, dbValues}},
	} {
		c := newCluster()
		for _, e := range entries {
			c.add(e.name, e.spec, e.stored)
		}
		if _, err := c.settle(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for _, e := range entries {
			if got := c.values(e.name); got != e.want {
				t.Errorf("%s: %s has %q, want %q", name, e.name, got, e.want)
			}
		}
	}
}

func TestFullPoolIsReportedAndTheRestAreServed(t *testing.T) {
	c := newCluster("192.0.2.0/30")
	c.add("shop/three", "hosts: [a.example.com, b.example.com, c.example.com], resolution: DNS", "")
	_, err := c.settle()
	if err == nil || err.Error() != "host c.example.com gets no address: the pool 192.0.2.0/30 is full" || len(c.entry("shop/three").held) != 2 {
		t.Errorf("got %q and %v", c.values("shop/three"), err)
	}
}

func TestAnyMessSettlesWithoutAClash(t *testing.T) {
	hosts := rapid.SampledFrom([]string{"a.example.com", "b.example.com", "c.example.com"})
	stored := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf("{host: %s, value: 192.0.2.%d}", hosts.Draw(t, "host"), rapid.IntRange(1, 4).Draw(t, "address"))
	})
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster("192.0.2.0/27")
		for i := range rapid.IntRange(1, 6).Draw(t, "entries") {
			spec := "resolution: DNS, hosts: [" + strings.Join(rapid.SliceOfN(hosts, 1, 3).Draw(t, "hosts"), ",") + "]" +
				rapid.SampledFrom([]string{"", "", "", ", addresses: [192.0.2.1]"}).Draw(t, "declared")
			c.add(fmt.Sprintf("ns%d/e%d", rapid.IntRange(0, 1).Draw(t, "namespace"), i), spec, strings.Join(rapid.SliceOfN(stored, 0, 4).Draw(t, "stored"), ","))
		}
		if writes, err := c.settle(); err != nil || writes > 2*len(c.objects) {
			t.Fatalf("%d writes: %v", writes, err)
		}
		owners := map[netip.Addr]claimant{}
		for _, name := range c.indexer.ListKeys() {
			e := c.entry(name)
			if len(e.addresses) != len(e.automatic) {
				t.Fatalf("%s has %v for hosts %v", name, e.addresses, e.automatic)
			}
			for _, held := range e.held {
				mine := claimant{e.Namespace, held.Hostname}
				if owner, taken := owners[held.Address]; taken && owner != mine || len(c.lookup(byDeclared, held.Address.String())) > 0 {
					t.Fatalf("%s is still in a clash over %s", name, held.Address)
				}
				owners[held.Address] = mine
			}
		}
	})
}
