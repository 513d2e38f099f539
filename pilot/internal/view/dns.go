package view

import (
	"net/netip"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// NameTableType is the type of what the agent's DNS proxy is sent: for each hostname that the
// cluster's own DNS cannot answer, a list of its addresses.
const NameTableType = "type.googleapis.com/google.protobuf.ListValue"

func (v *Views) newNameTableFold(g *incr.Graph) *incr.Fold[*view, bool, *xds.Resource, xds.Set] {
	return incr.NewFold(g, incr.FoldSpec[*view, bool, *xds.Resource, xds.Set]{
		Items: v.candidates, Map: v.nameRecord, Equal: (*xds.Resource).Equal, Reducer: collectSet[*view],
	})
}

func (v *Views) nameRecord(c *incr.Ctx, view *view, hostname string, _ bool) *xds.Resource {
	service := v.Registry.Resolve(c, hostname, view.services)
	if service == nil || v.Registry.CoversServices(hostname) {
		return nil
	}
	for _, d := range service.Members {
		if d.Class == registry.ClassKubernetes && d.Ref.Source == view.place.Cluster {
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
		addresses = slices.Clone(v.podAddresses.Get(c, service))
	}
	if len(addresses) == 0 {
		return nil
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	record := new(structpb.ListValue)
	for _, address := range slices.Compact(addresses) {
		record.Values = append(record.Values, structpb.NewStringValue(address.String()))
	}
	return encode(hostname, record)
}
