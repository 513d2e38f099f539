// Package translate_test holds the translation cases. Each testdata/NAME.yaml is a few rules for the
// services of testdata/services.yaml, and NAME.golden says what they change for each kind of client.
package translate_test

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

const services = "testdata/services.yaml"

func TestGolden(t *testing.T) {
	base := load(t, services)
	inputs, err := filepath.Glob("testdata/*.yaml")
	harness.Must(t, err)
	orphans, err := filepath.Glob("testdata/*.golden")
	harness.Must(t, err)

	for _, input := range slices.DeleteFunc(inputs, func(path string) bool { return path == services }) {
		expected := strings.TrimSuffix(input, ".yaml") + ".golden"
		orphans = slices.DeleteFunc(orphans, func(path string) bool { return path == expected })
		t.Run(filepath.Base(input), func(t *testing.T) {
			golden.Compare(t, expected, describe(t, base, load(t, services, input)))
		})
	}
	for _, orphan := range orphans {
		if golden.Updating() {
			harness.Must(t, os.Remove(orphan))
		} else {
			t.Errorf("%s has no case; run with -update to delete it", orphan)
		}
	}
}

func load(t *testing.T, paths ...string) *mesh.Mesh {
	t.Helper()
	var records []registry.Record
	for _, path := range paths {
		text, err := os.ReadFile(path)
		harness.Must(t, err)
		records = append(records, meshtest.Records(t, string(text))...)
	}
	return meshtest.New(meshtest.Config(t, ""), records...)
}

// problemsOf returns those of a mesh, as YAML comments.
func problemsOf(m *mesh.Mesh) string {
	var text strings.Builder
	problems := m.Problems()
	for _, ref := range slices.SortedFunc(maps.Keys(problems), registry.Ref.Compare) {
		for _, p := range problems[ref] {
			p.Position = ""
			fmt.Fprintf(&text, "# %s: %s %s: %s\n", p.Severity, ref.Kind, ref.Name, p)
		}
	}
	return text.String()
}

// describe returns the problems that a case adds to the base, and then what it changes in each resource.
func describe(t *testing.T, base, changed *mesh.Mesh) string {
	t.Helper()
	var text strings.Builder
	text.WriteString(problemsOf(changed))
	for _, kind := range []proxy.Kind{proxy.Sidecar, proxy.Proxyless, proxy.Ztunnel} {
		before, after := resources(t, base, kind), resources(t, changed, kind)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))))) {
			switch {
			case after[name] == nil:
				fmt.Fprintf(&text, "--- # %s loses %s\n", kind, name)
			case before[name] == nil:
				fmt.Fprintf(&text, "--- # %s gains %s\n%s", kind, name, render(t, tree(t, after[name])))
			case !proto.Equal(before[name], after[name]):
				fmt.Fprintf(&text, "--- # %s: %s\n%s", kind, name, render(t, difference(tree(t, before[name]), tree(t, after[name]))))
			}
		}
	}
	return text.String()
}

// resources returns, by type and name, what a client on the workload "web" is sent.
func resources(t *testing.T, m *mesh.Mesh, kind proxy.Kind) map[string]proto.Message {
	t.Helper()
	node := meshtest.Sidecar("default")
	node.Kind, node.IPs = kind, []netip.Addr{netip.MustParseAddr("10.244.0.9")}
	cart := view.Subscription{}.WithNames("outbound|80||cart.default.svc.cluster.local", "outbound|80|v2|cart.default.svc.cluster.local")
	subscriptions := view.Subscriptions{
		xds.ListenerType: view.Subscription{}.WithNames("cart:80", "xds.istio.io/grpc/lds/inbound/10.244.0.9:8080"),
		xds.RouteType:    view.Subscription{}.WithNames("outbound|80||cart.default.svc.cluster.local"), xds.ClusterType: cart, xds.EndpointType: cart,
		ambientapi.AddressType: {Wildcard: true},
	}
	all := map[string]proto.Message{}
	for typeURL, set := range m.Snapshot(node, subscriptions).All() {
		for name, resource := range set.All() {
			message, err := (&anypb.Any{TypeUrl: typeURL, Value: resource.Bytes()}).UnmarshalNew()
			harness.Must(t, err)
			if err := protorange.Range(message.ProtoReflect(), validate); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			all[string(proto.MessageName(message).Name())+" "+name] = message
		}
	}
	return all
}

// validate sees every message of a resource, also those packed in an Any, where ValidateAll stops.
func validate(path protopath.Values) error {
	last := path.Index(-1)
	if kind := last.Step.Kind(); kind != protopath.RootStep && kind != protopath.AnyExpandStep {
		return nil
	}
	if message, ok := last.Value.Message().Interface().(interface{ ValidateAll() error }); ok {
		return message.ValidateAll()
	}
	return nil
}
