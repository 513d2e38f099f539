package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

// A Proxy is a simulated client.
type Proxy struct {
	*xdstest.Client
	Options   xdstest.Options
	Namespace string
}

// A Fleet is many proxies.
type Fleet []Proxy

// Sidecars returns the options of n sidecars, which are in the first pods and, if those run out, in them again.
func (m *Mesh) Sidecars(n int, template xdstest.Options) []xdstest.Options {
	all := make([]xdstest.Options, n)
	for i := range all {
		all[i] = template
		all[i].Node = Pod(i % m.Pods).Node()
	}
	return all
}

// Connect starts all the proxies at once. They last as long as the test.
func Connect(t testing.TB, all []xdstest.Options) Fleet {
	t.Helper()
	f := make(Fleet, len(all))
	for i, options := range all {
		f[i] = Proxy{xdstest.Connect(t, options), options, options.Node.Metadata.Fields["NAMESPACE"].GetStringValue()}
	}
	return f
}

// In returns the proxies of one namespace.
func (f Fleet) In(namespace string) (some Fleet) {
	for _, p := range f {
		if p.Namespace == namespace {
			some = append(some, p)
		}
	}
	return some
}

// Expect begins to watch for every proxy to be complete and to meet a condition. The function that
// it returns waits for that, and gives the time at which the last one did.
func (f Fleet) Expect(condition func(xdstest.Config) bool) (wait func() (time.Time, error)) {
	reached := make([]<-chan time.Time, len(f))
	for i, p := range f {
		reached[i] = p.When(condition)
	}
	return func() (last time.Time, err error) {
		expired := time.After(harness.Patience)
		for i, p := range f {
			select {
			case at := <-reached[i]:
				if at.After(last) {
					last = at
				}
			case <-expired:
				return last, fmt.Errorf("proxy %s never got there: %+v, incomplete: %w", p.Options.Node.Id, p.Stats(), p.Incomplete())
			}
		}
		return last, nil
	}
}

// Await waits until every proxy is complete and meets a condition, which may be nil.
func (f Fleet) Await(t testing.TB, condition func(xdstest.Config) bool) {
	t.Helper()
	_, err := f.Expect(condition)()
	harness.Must(t, err)
}

// Bytes returns the size of all the responses so far.
func (f Fleet) Bytes() (total int) {
	for _, p := range f {
		total += p.Stats().Bytes
	}
	return total
}

// HasEndpoint is the condition that a cluster has an address.
func HasEndpoint(cluster, ip string) func(xdstest.Config) bool {
	return func(held xdstest.Config) bool { return held.Has(xds.EndpointType, cluster, ip) }
}

// RoutesTo is the condition that a cluster has an address, and that the routes of port 80 name it.
func RoutesTo(cluster, ip string) func(xdstest.Config) bool {
	return func(held xdstest.Config) bool {
		return held.Has(xds.EndpointType, cluster, ip) && held.Has(xds.RouteType, "80", cluster)
	}
}
