package lazy

import (
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/xds"
)

var builder = listener.NewBuilder(new(meshconfig.Config))

func ofAddress(n int) *xds.Resource {
	at := listener.Socket{Address: netip.AddrFrom4([4]byte{10, 96, byte(n / 256), byte(n)}), Port: 5432}
	return Pack(builder.Outbound(at, []listener.Chain{{Filters: builder.Unknown(false)}}))
}

func TestABurstOfChangesDoesNotRebuildTheListenerThatHoldsTheOthers(t *testing.T) {
	const holder = "virtualOutbound"
	sent := xds.Set{}.With(resources.Encode(holder, builder.VirtualOutbound(proxy.Families{IPv4: true}, false)))
	l, now := NewLoader("/replay.sock"), time.Now()
	var last *xds.Resource
	step := func(what string, wantRebuild bool, wantGiven int) {
		t.Helper()
		l.Update(xds.Snapshot{}.With(xds.ListenerType, sent), now)
		listeners := l.Snapshot().Get(xds.ListenerType)
		current, _ := listeners.Get(holder)
		if given := listeners.Len() - 2; current.Equal(last) == wantRebuild || given != wantGiven || len(l.Loaded()) != wantGiven {
			t.Errorf("%s: rebuilt is %t, %d are given, and %q loaded", what, !current.Equal(last), given, l.Loaded())
		}
		last = current
	}
	add := func(from, to int) {
		for n := from; n < to; n++ {
			sent = sent.With(ofAddress(n))
		}
	}
	add(0, 200)
	step("the start", true, 0)
	add(200, 201)
	step("one more", false, 1)
	sent = sent.Without(ofAddress(0).Name(), ofAddress(1).Name())
	step("two fewer", false, 1)
	add(0, 1)
	step("one of them again", false, 1)
	add(300, 400)
	step("a hundred more", true, 1)
	now = now.Add(RebuildInterval)
	add(201, 202)
	step("one more, later", true, 1)

	sent = sent.Without(ofAddress(2).Name())
	step("one fewer", false, 1)
	l.Expire(now)
	step("too soon to drop its chain", false, 1)
	l.Expire(now.Add(RebuildInterval))
	step("time to drop it", true, 1)

	l.Ask([]string{replayPrefix + ofAddress(5).Name()})
	step("a first call", false, 2)
	if !slices.Contains(l.Loaded(), replayPrefix+ofAddress(5).Name()) {
		t.Errorf("after a first call it has loaded %q", l.Loaded())
	}
}

func TestAListenerThatCouldNotBeHeldCountsAsLoadedOnceItCould(t *testing.T) {
	shared := builder.Outbound(listener.Socket{Address: netip.IPv4Unspecified(), Port: 5432}, []listener.Chain{{Filters: builder.Unknown(false)}})
	sent := xds.Set{}.With(resources.Encode("virtualOutbound", builder.VirtualOutbound(proxy.Families{IPv4: true}, false)), ofAddress(0))
	l := NewLoader("/replay.sock")
	l.Update(xds.Snapshot{}.With(xds.ListenerType, sent.With(Pack(shared))), time.Now())
	last := xds.Snapshot{}.With(xds.ListenerType, sent)
	l.Update(last, time.Now())
	for who, snapshot := range map[string]xds.Snapshot{"Envoy": l.Snapshot(), "its share": Share(last, l.Loaded())} {
		if _, found := snapshot.Get(xds.ListenerType).Get(ofAddress(0).Name()); !found {
			t.Errorf("%s lacks the listener", who)
		}
	}
}

func TestARemovedClusterCanBeCalledUntilEnvoyHasItsNewRoutes(t *testing.T) {
	const name = "outbound|80|v1|cart"
	l := NewLoader("/replay.sock")
	l.Update(xds.Snapshot{}.
		With(ClusterType, xds.Set{}.With(resources.Encode(name, &clusterv3.Cluster{Name: name}))).
		With(xds.EndpointType, xds.Set{}.With(resources.Encode(name, &endpointv3.ClusterLoadAssignment{ClusterName: name}))), time.Now())
	l.Update(xds.Snapshot{}, time.Now())
	l.Ask([]string{name})
	for _, want := range []int{1, 0} {
		if s := l.Snapshot(); s.Get(xds.ClusterType).Len() != want || s.Get(xds.EndpointType).Len() != want {
			t.Errorf("Envoy gets %d clusters and %d assignments, want %d", s.Get(xds.ClusterType).Len(), s.Get(xds.EndpointType).Len(), want)
		}
		l.Settle()
	}
}

func answering(verdict xdsrelay.Verdict) Envoy {
	return Envoy{VerdictOn: func(string, string) xdsrelay.Verdict { return verdict }}
}

func TestOnlyAClusterThatEnvoyHasNeverAcceptedIsEmptied(t *testing.T) {
	const name = "outbound|80||cart"
	l := NewLoader("/replay.sock")
	l.Ask([]string{name})
	rejected := xdsrelay.Verdict{Nack: &xdsrelay.Nack{Message: "no"}}
	for _, step := range []struct {
		version string
		verdict xdsrelay.Verdict
		emptied bool
	}{{"a", rejected, true}, {"b", rejected, true}, {"c", xdsrelay.Verdict{Accepted: true}, false}, {"d", rejected, false}} {
		r := resources.Encode(name, &clusterv3.Cluster{Name: name, AltStatName: step.version})
		l.Update(xds.Snapshot{}.With(ClusterType, xds.Set{}.With(r)), time.Now())
		l.Observe(answering(step.verdict))
		if step.emptied {
			r = empty(name)
			l.Observe(answering(xdsrelay.Verdict{Accepted: true}))
		}
		got, _ := l.Snapshot().Get(xds.ClusterType).Get(name)
		if _, reported := maps.Collect(l.Refused())[name]; !got.Equal(r) || reported != step.emptied {
			t.Errorf("version %s: Envoy gets %q, and reported is %t", step.version, got.Bytes(), reported)
		}
	}
}

func TestAConnectionGoesOnIfItsListenerIsRemovedWhileItWaits(t *testing.T) {
	holder := xds.Set{}.With(resources.Encode("virtualOutbound", builder.VirtualOutbound(proxy.Families{IPv4: true}, false)))
	replay := replayPrefix + ofAddress(0).Name()
	for _, askedFirst := range []bool{true, false} {
		l := NewLoader("/replay.sock")
		update := func(listeners xds.Set) { l.Update(xds.Snapshot{}.With(xds.ListenerType, listeners), time.Now()) }
		expect := func(when string, want bool) {
			t.Helper()
			if _, released := l.Snapshot().Get(xds.ClusterType).Get(replay); released != want {
				t.Errorf("asked first is %t, %s: released is %t", askedFirst, when, released)
			}
		}
		update(holder.With(ofAddress(0)))
		if askedFirst {
			l.Ask([]string{replay})
		}
		update(holder)
		l.Ask([]string{replay})
		l.Observe(answering(xdsrelay.Verdict{Accepted: true}))
		expect("before the chain's removal is sent", false)
		l.Observe(answering(xdsrelay.Verdict{}))
		expect("before that is accepted", false)
		l.Observe(answering(xdsrelay.Verdict{Accepted: true}))
		expect("after that", true)
		l.Settle()
		update(holder)
		expect("at the next change", false)
	}
}
