package cluster

import (
	"cmp"
	"maps"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// withStats returns a copy of some metadata, with a value for the standard metrics added.
func withStats(metadata *corev3.Metadata, key, value string) *corev3.Metadata {
	namespaces := map[string]*structpb.Struct{
		istiostats.MetadataNamespace: {Fields: map[string]*structpb.Value{key: structpb.NewStringValue(value)}},
	}
	maps.Copy(namespaces, metadata.GetFilterMetadata())
	return &corev3.Metadata{FilterMetadata: namespaces, TypedFilterMetadata: metadata.GetTypedFilterMetadata()}
}

// ServiceMetadata names the service of a cluster in the standard metrics.
func ServiceMetadata(service istiostats.Service) *corev3.Metadata {
	return withStats(nil, istiostats.ServiceKey, service.String())
}

// metadata is nil for a Kubernetes Service, whose hostname has its namespace.
func (p Spec) metadata() *corev3.Metadata {
	if !p.Client.Metrics || p.Service.Owner.Kubernetes() {
		return nil
	}
	return ServiceMetadata(istiostats.Service{Namespace: p.Service.Owner.Ref.Namespace, Hostname: p.Service.Hostname})
}

// withWorkload adds an endpoint's workload to its metadata, if the client reports the standard metrics.
func (p Spec) withWorkload(metadata *corev3.Metadata, e *aggregate.Endpoint) *corev3.Metadata {
	if !p.Client.Metrics || e.Workload == nil && len(e.Labels) == 0 {
		return metadata
	}
	var name string
	if e.Workload != nil {
		name = cmp.Or(e.Workload.Owner, e.Workload.Ref.Name)
	}
	peer := istiostats.Peer{Workload: istiostats.WorkloadOf(e.Cluster, e.Declarer.Namespace, name, e.Labels)}
	if _, tunnelled := p.tunnelTo(e); tunnelled {
		peer.Principal = p.identitiesOf(e)[0] // the cluster never sees the certificate
	}
	return withStats(metadata, istiostats.WorkloadKey, peer.AsEndpoint())
}
