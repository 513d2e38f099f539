// Package serviceentry converts Istio's ServiceEntry and WorkloadEntry to registry values.
//
// An entry may come from a file, or from a cluster with no validating webhook, so each conversion
// enforces the rules of Istio's CRD and of its webhook alike, and reports every broken one at once.
package serviceentry

import (
	"google.golang.org/protobuf/proto"
	istiometa "istio.io/api/meta/v1alpha1"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
)

// Kinds returns ServiceEntry and WorkloadEntry, in that order.
func Kinds() []kinds.Kind {
	const group = "networking.istio.io"
	versions := []string{"v1", "v1beta1", "v1alpha3"}
	return []kinds.Kind{{
		Group: group, Name: registry.KindServiceEntry, Plural: "serviceentries", Versions: versions,
		NewSpec:   func() proto.Message { return new(networking.ServiceEntry) },
		NewStatus: func() proto.Message { return new(networking.ServiceEntryStatus) },
		Convert:   convertServiceEntry,
	}, {
		Group: group, Name: registry.KindWorkloadEntry, Plural: "workloadentries", Versions: versions,
		NewSpec:   func() proto.Message { return new(networking.WorkloadEntry) },
		NewStatus: func() proto.Message { return new(istiometa.IstioStatus) },
		Convert:   convertWorkloadEntry,
	}}
}
