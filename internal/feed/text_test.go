package feed_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/registry"
)

const latin1 = "caf\xe9"

// spoil puts latin1 into each string that v can hold, one at a time, and calls check with its path.
func spoil(t *testing.T, v reflect.Value, path string, check func(path string)) {
	defer v.SetZero()
	set := func(value any, path string) {
		v.Set(reflect.ValueOf(value).Convert(v.Type()))
		check(path)
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		set(latin1, path)
	case v.Type() == reflect.TypeFor[registry.Labels]():
		set(registry.Labels{"key": latin1}, path+".key")
		set(registry.Labels{latin1: "value"}, path+`.caf\xe9`)
	case v.Type() == reflect.TypeFor[netip.Addr]():
		set(netip.IPv6Loopback().WithZone(latin1), path)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		spoil(t, v.Index(1), path+"[1]", check)
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		spoil(t, v.Elem(), path, check)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				spoil(t, value, strings.TrimPrefix(path+"."+field.Name, "."), check)
			}
		}
	case kind == reflect.Map, kind == reflect.Interface, kind == reflect.Array:
		t.Errorf("the feed does not look into %s, which is a %s", path, v.Type())
	}
}

func TestAnObjectWithTextThatIsNotUTF8IsReportedAndLeftOut(t *testing.T) {
	play(t, func(s stage, main *fakeSource) {
		main.Synced()
		ref := registry.Ref{Kind: "Thing", Name: "a"}
		for _, value := range []registry.Value{
			new(registry.Service), new(registry.EndpointSet), new(registry.Workload), new(registry.Namespace), new(registry.Node),
		} {
			spoil(s.T, reflect.ValueOf(value).Elem(), "", func(path string) {
				records := []registry.Record{{Ref: ref, Value: value}}
				main.Apply(records...)
				want := []registry.Problem{{
					Severity: registry.Invalid, Field: path, Value: `caf\xe9`,
					Reason: "not valid UTF-8, so the object is left out", Remedy: "correct the text in its registry",
				}}
				if got := s.feed.Take().Records[0]; got.Value != nil || !slices.Equal(got.Problems, want) || records[0].Value != value {
					s.Errorf("%T: got %+v, want only %v", value, got, want)
				}
			})
		}
	})
}

func TestANameThatIsNotUTF8IsEscapedAndCanBeDeleted(t *testing.T) {
	play(t, func(s stage, main *fakeSource) {
		main.Synced()
		main.say(latin1+"=z", "good=z")
		if got := s.feed.Take().Records; got[0].Value != nil || got[0].Problems[0].Field != "Ref.Name" || got[1].Value == nil {
			s.Errorf("got %+v", got)
		}
		main.say(latin1 + "=")
		s.expect(true, `main/caf\xe9=`)

		other := s.add(latin1, feed.Policy{})
		other.say("a=z")
		other.Synced()
		s.expect(true, `caf\xe9/a=z`)
		s.feed.Remove(latin1)
		s.expect(true, `caf\xe9/a=`)
	})
}

func TestProblemsAreEscapedAndBoundedButCostNoValue(t *testing.T) {
	play(t, func(s stage, main *fakeSource) {
		main.Synced()
		problem := registry.Problem{Severity: registry.Warning, Position: latin1 + ".yaml:1", Reason: strings.Repeat("r", 5000)}
		main.Apply(registry.Record{Ref: registry.Ref{Kind: "Thing", Name: "a"}, Value: new(registry.Node), Problems: slices.Repeat([]registry.Problem{problem}, 500)})
		got := s.feed.Take().Records[0]
		if p := got.Problems[0]; got.Value == nil || len(got.Problems) != brief.MaxProblems || p.Position != `caf\xe9.yaml:1` || len(p.Reason) != brief.MaxText+len("...") {
			s.Errorf("got %v with %d problems such as %.50s", got.Value, len(got.Problems), p)
		}
	})
}

func TestEveryFieldOfAProblemReachesTheConsumerEscaped(t *testing.T) {
	play(t, func(s stage, main *fakeSource) {
		main.Synced()
		var problem registry.Problem
		spoil(s.T, reflect.ValueOf(&problem).Elem(), "", func(field string) {
			main.Apply(registry.Record{Ref: registry.Ref{Kind: "Thing", Name: "a"}, Problems: []registry.Problem{problem}})
			if got := reflect.ValueOf(s.feed.Take().Records[0].Problems[0]).FieldByName(field).String(); got != `caf\xe9` {
				s.Errorf("%s arrives as %q", field, got)
			}
		})
	})
}

func BenchmarkFirstListingOf50000Pods(b *testing.B) {
	records := make([]registry.Record, 50_000)
	for i := range records {
		records[i] = registry.Record{
			Ref: registry.Ref{Kind: registry.KindPod, Namespace: "shop", Name: fmt.Sprint("cart-7d9f8b6c5-", i)},
			Value: &registry.Workload{
				UID: "0b6f3c1e-8a52-4c1d-9d0e-5f1a2b3c4d5e", Addresses: []string{"10.1.0.1"}, Ports: []registry.NamedPort{{Name: "http", Number: 80}},
				Labels:         registry.Labels{"app": "cart", "version": "v1", "pod-template-hash": "7d9f8b6c5", "security.istio.io/tlsMode": "istio"},
				ServiceAccount: "cart", Node: "node-1", Owner: "cart",
			},
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		feed.Admit(records)
	}
}
