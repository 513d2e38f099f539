// Package nametable generates what the DNS proxy of a sidecar's agent is sent: for each hostname
// that the cluster's own DNS cannot answer, a list of its addresses.
package nametable

import (
	"net/netip"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// Type is the type URL of the table's entries.
const Type = "type.googleapis.com/google.protobuf.ListValue"

// A Generator derives the name tables of one mesh.
type Generator struct {
	*view.Views
	tables *view.HostFold[struct{}, *xds.Resource, resources.Counted]
}

// New returns the generator of a mesh.
func New(v *view.Views) *Generator {
	g := &Generator{Views: v}
	g.tables = view.NewHostFold(v, view.HostFoldSpec[struct{}, *xds.Resource, resources.Counted]{
		Derive: g.entry,
		Equal:  (*xds.Resource).Equal,
		Empty:  func(*view.View, struct{}) resources.Counted { return resources.Counted{} },
		Add: func(sum resources.Counted, deltas []incr.Delta[*xds.Resource], _ resources.Counted) resources.Counted {
			return resources.Update(sum, deltas, resources.Optional)
		},
	})
	return g
}

// SnapshotFunc implements generate.Generator.
func (g *Generator) SnapshotFunc(p *view.Proxy) func(*incr.Ctx) xds.Snapshot {
	return func(c *incr.Ctx) xds.Snapshot {
		sidecar := sidecarscope.For(c, g.Store, p.Namespace, g.WorkloadOf(c, &p.Node).Labels)
		key := view.Key{Namespace: p.Namespace, Scope: sidecarscope.ScopeOf(c, g.Store, sidecar, p.Namespace), Topology: cluster.Topology{Cluster: p.Cluster}}
		return xds.Snapshot{}.With(Type, g.tables.Get(c, g.Get(c, key), struct{}{}).Set)
	}
}

func (g *Generator) entry(c *incr.Ctx, v *view.View, _ struct{}, hostname string, exceptions *configstore.Exceptions) *xds.Resource {
	service := view.Resolver{Views: g.Views, Ctx: c, View: v, Exceptions: exceptions}.Resolve(hostname)
	if service == nil || g.Registry.CoversServices(hostname) {
		return nil
	}
	for _, d := range service.Members {
		if d.Class == registry.ClassKubernetes && d.Ref.Source == v.Topology.Cluster {
			return nil
		}
	}
	var addresses []netip.Addr
	for _, port := range service.Ports {
		addresses = append(addresses, port.Allocated...)
		for _, prefix := range port.Addresses {
			if prefix.IsSingleIP() {
				addresses = append(addresses, prefix.Addr())
			}
		}
	}
	if service.Owner.Headless() {
		addresses = slices.Clone(g.PodAddresses(c, service).All)
	}
	if len(addresses) == 0 {
		return nil
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	record := new(structpb.ListValue)
	for _, address := range slices.Compact(addresses) {
		record.Values = append(record.Values, structpb.NewStringValue(address.String()))
	}
	return resources.Encode(hostname, record)
}
