package bench

import (
	"context"
	"fmt"
	"strings"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
	"github.com/fairway-mesh/fairway/xds"
)

// mixedShapes edits each kind of config that [fleet.Mesh.AddShapes] adds. The proxies grow with the
// mesh, but an edit concerns as many at any size.
func mixedShapes(t *trial) {
	const steps = 20
	t.scoped, t.moreEndpoints = true, true
	t.connect(t.mesh.Sidecars(t.mesh.Services, t.plaintext()))
	t.changeEndpoints(steps)
	t.addServices(steps)
	t.changeEntries(steps)
	t.changeWildcardRules(steps)
	t.changeOwnConfig("policy", steps, t.mesh.SetPolicy, xds.ListenerType, "virtualInbound")
	t.changeOwnConfig("source_route", steps, t.mesh.SetSourceRoute, xds.RouteType, "80")
}

func (t *trial) changeEntries(steps int) {
	t.undo(min(steps, t.targets()), func(ctx context.Context, step int) error {
		return t.mesh.SetEntry(ctx, t.target(step), t.target(step).EntryIP())
	})
	first := t.addressesUsed
	t.addressesUsed += steps
	t.measureOneByOne("entry", steps, func(step int) change {
		service, ip := t.target(step), fleet.SpareIP(first+step)
		return change{
			namespace: service.Namespace(),
			write:     func(ctx context.Context) error { return t.mesh.SetEntry(ctx, service, ip) },
			arrived: func(held xdstest.Config) bool {
				return held.Has(xds.ListenerType, fmt.Sprint(ip, "_", fleet.EntryPort))
			},
		}
	})
}

func (t *trial) changeWildcardRules(steps int) {
	t.measureOneByOne("wildcard_rule", steps, func(step int) change {
		service, subset := t.target(step), unique(step)
		cluster := strings.Replace(service.Cluster(), "||", "|"+subset+"|", 1)
		return change{
			namespace: service.Namespace(),
			write:     func(ctx context.Context) error { return t.mesh.SetWildcardRule(ctx, service.Namespace(), subset) },
			arrived:   func(held xdstest.Config) bool { return held.Has(xds.ClusterType, cluster) },
		}
	})
}

// changeOwnConfig writes a value that only one Service's pods get, in the resource of that type and name.
func (t *trial) changeOwnConfig(phase string, steps int, set func(context.Context, fleet.Service, string) error, typeURL, name string) {
	t.measureOneByOne(phase, steps, func(step int) change {
		service, value := t.target(step), unique(step)
		firstPod := int(service) * fleet.PodsPerService
		return change{
			proxies: t.fleet[firstPod:min(firstPod+fleet.PodsPerService, len(t.fleet))],
			write:   func(ctx context.Context) error { return set(ctx, service, value) },
			arrived: func(held xdstest.Config) bool { return held.Has(typeURL, name, value) },
		}
	})
}
