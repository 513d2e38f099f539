package virtualservice_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
)

func TestGatewayFindsItsOwnRules(t *testing.T) {
	const answer = "directResponse: {status: 200}"
	var objects string
	for name, spec := range map[string]string{
		"a":        `hosts: [www.example], gateways: [edge/public, mesh], http: [{match: [{gateways: [mesh]}], ` + answer + `}, {` + answer + `}]`,
		"b":        `hosts: [www.example], gateways: [edge/public], http: [{match: [{uri: {prefix: /b}}], delegate: {name: delegate}}, {` + answer + `}]`,
		"delegate": `http: [{` + answer + `}]`,
		"private":  `hosts: [shop.example], gateways: [edge/public], exportTo: ["."], http: [{` + answer + `}]`,
		"other":    `hosts: [www.example], gateways: [public], http: [{` + answer + `}]`,
	} {
		objects += fmt.Sprintf("---\n{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: %s, namespace: shop}, spec: {%s}}\n", name, spec)
	}
	m := meshtest.New(meshtest.Config(t, ""), meshtest.Records(t, objects)...)

	var origins []string
	m.Read(func(c *incr.Ctx, s *mesh.State) {
		for _, o := range virtualservice.ForGateway(c, s.Store, "edge/public").All() {
			if !virtualservice.Visible(c, s.Store, o, "edge") {
				continue
			}
			for _, rule := range virtualservice.Routes(c, s.Store, o, "edge/public").HTTP {
				origins = append(origins, rule.Origin.Object.Name+" "+rule.Origin.Field)
			}
		}
	})
	slices.Sort(origins)
	if diff := cmp.Diff([]string{"a spec.http[1]", "b spec.http[1]", "delegate spec.http[0]"}, origins); diff != "" {
		t.Errorf("rules (-want +got):\n%s", diff)
	}

	var unreachable []string
	for ref, problems := range m.Problems() {
		for _, p := range problems {
			if p.Remedy == "give one of the two a match" {
				unreachable = append(unreachable, ref.Name+" "+p.Field)
			}
		}
	}
	if diff := cmp.Diff([]string{"b spec.http[1]"}, unreachable); diff != "" {
		t.Errorf("second catch-alls (-want +got):\n%s", diff)
	}
}
