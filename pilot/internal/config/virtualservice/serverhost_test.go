package virtualservice_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
)

func TestAServerHostFindsAllThatItAdmits(t *testing.T) {
	serverHosts := []string{"*", "*.com", "*.example.com", "*.a.example.com", "example.com", "a.example.com", "x-a.example.com", "x.a.example.com"}
	routedHosts := append([]string{"*-a.example.com", "*example.com"}, serverHosts...)
	var objects string
	for i, host := range routedHosts {
		objects += fmt.Sprintf("---\n{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: r%d, namespace: shop}, "+
			"spec: {hosts: [%q], gateways: [edge/public], http: [{directResponse: {status: 200}}]}}\n", i, host)
	}
	meshtest.New(meshtest.Config(t, ""), meshtest.Records(t, objects)...).Read(func(c *incr.Ctx, s *mesh.State) {
		all := virtualservice.ForGateway(c, s.Store, "edge/public")
		if all.Len() != len(routedHosts) {
			t.Errorf("%d VirtualServices are valid, want %d", all.Len(), len(routedHosts))
		}
		for _, hostname := range serverHosts {
			for _, scope := range []gateway.Scope{{Namespace: "*", Hostname: hostname}, {Namespace: "shop", Hostname: hostname}} {
				groups := virtualservice.ForServerHost(c, s.Store, virtualservice.ServerHost{Gateway: "edge/public", Scope: scope})
				for id, o := range all.All() {
					found := slices.ContainsFunc(groups, func(group pmap.Map[*virtualservice.Object]) bool { return group.Has(id) })
					if !found && len(scope.Admitted(o.Namespace, o.Spec.GetHosts())) > 0 {
						t.Errorf("%v does not find the VirtualService for %s", scope, o.Spec.GetHosts())
					}
				}
			}
		}
	})
}
