package lazy

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/xds"
)

func virtualOutbound() *xds.Resource {
	return resources.Encode("virtualOutbound", builder.VirtualOutbound(proxy.Families{IPv4: true}, false))
}

func TestAChangeToAServiceThatIsNotCalledKeepsWhatIsLoaded(t *testing.T) {
	sent := xds.Snapshot{}.With(xds.ListenerType, xds.Set{}.With(virtualOutbound(), ofAddress(0), ofAddress(1))).
		With(ClusterType, xds.Set{}.With(empty("called")))
	l := NewLoader("/replay.sock")
	l.Update(sent, time.Now())
	asked := []string{"called", replayPrefix + ofAddress(0).Name()}
	l.Ask(asked)
	before := l.Loaded()

	l.Update(sent.With(ClusterType, sent.Get(ClusterType).With(empty("other"))).
		With(xds.EndpointType, xds.Set{}.With(resources.Encode("other", &endpointv3.ClusterLoadAssignment{ClusterName: "other"}))), time.Now())
	l.Ask(asked)
	l.Observe(answering(xdsrelay.Verdict{Accepted: true}))
	l.Settle()
	if after := l.Loaded(); !slices.Equal(after, asked) || &after[0] != &before[0] {
		t.Errorf("it has loaded %q, want the same slice as before, with %q", after, asked)
	}
}

func TestLoadedIsNeverStale(t *testing.T) {
	wildcard := Pack(builder.Outbound(listener.Socket{Address: netip.IPv4Unspecified(), Port: 5432}, []listener.Chain{{Filters: builder.Unknown(false)}}))
	listeners := []*xds.Resource{virtualOutbound(), wildcard, ofAddress(0), ofAddress(1), ofAddress(2)}
	for seed := range uint64(200) {
		random, l := rand.New(rand.NewPCG(seed, 0)), NewLoader("/replay.sock")
		var sent xds.Snapshot
		toggle := func(typeURL string, r *xds.Resource) {
			set := sent.Get(typeURL).With(r)
			if set == sent.Get(typeURL) {
				set = set.Without(r.Name())
			}
			sent = sent.With(typeURL, set)
			l.Update(sent, time.Time{})
		}
		for step := range 40 {
			r, cluster := listeners[random.IntN(len(listeners))], fmt.Sprint("c", random.IntN(3))
			switch random.IntN(8) {
			case 0:
				l.Ask([]string{replayPrefix + r.Name()})
			case 1:
				l.Ask([]string{cluster})
			case 2:
				l.Observe(answering(xdsrelay.Verdict{Nack: new(xdsrelay.Nack)}))
			case 3:
				l.Settle()
			case 4:
				toggle(ClusterType, empty(cluster))
			default:
				toggle(xds.ListenerType, r)
			}
			l.Snapshot()
			kept := l.Loaded()
			l.listeners.loadedStale = true
			if fresh := l.Loaded(); !slices.Equal(kept, fresh) {
				t.Fatalf("seed %d, step %d: it has kept %q, want %q", seed, step, kept, fresh)
			}
		}
	}
}
