package translate_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// A case's gateway has the label istio=door or, if its name starts with "api", serves the Gateway "door".
func TestGatewayGolden(t *testing.T) {
	inputs, err := filepath.Glob("testdata/gateway/*.yaml")
	harness.Must(t, err)
	for _, input := range inputs {
		t.Run(filepath.Base(input), func(t *testing.T) {
			m, node := load(t, services, input), meshtest.Sidecar("default")
			node.Kind, node.Labels = proxy.Router, registry.Labels{"istio": "door"}
			if strings.HasPrefix(filepath.Base(input), "api") {
				node.Labels = registry.Labels{gatewaystate.NameLabel: "door"}
			}
			var text strings.Builder
			text.WriteString(problemsOf(m))
			snapshot := m.Snapshot(node, nil)
			for _, typeURL := range []string{xds.ListenerType, xds.RouteType, xds.ClusterType} {
				all := maps.Collect(snapshot.Get(typeURL).All())
				for _, name := range slices.Sorted(maps.Keys(all)) {
					message, err := (&anypb.Any{TypeUrl: typeURL, Value: all[name].Bytes()}).UnmarshalNew()
					harness.Must(t, err)
					harness.Must(t, protorange.Range(message.ProtoReflect(), validate))
					fmt.Fprintf(&text, "--- # %s\n%s", name, render(t, tree(t, message)))
				}
			}
			golden.Compare(t, strings.TrimSuffix(input, ".yaml")+".golden", text.String())
		})
	}
}
