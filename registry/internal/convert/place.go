package convert

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/registry"
)

const subzoneLabel = "topology.istio.io/subzone"

// Node converts a node.
func Node(node *corev1.Node) (registry.Value, []registry.Problem) {
	labels := node.Labels
	return &registry.Node{Locality: registry.Locality{
		Region:  cmp.Or(labels[corev1.LabelTopologyRegion], labels[corev1.LabelFailureDomainBetaRegion]),
		Zone:    cmp.Or(labels[corev1.LabelTopologyZone], labels[corev1.LabelFailureDomainBetaZone]),
		Subzone: labels[subzoneLabel],
	}}, nil
}

// Namespace converts a namespace, with the name label that an API server gives each.
func Namespace(namespace *corev1.Namespace) (registry.Value, []registry.Problem) {
	var r Report
	r.DNSLabel("metadata.name", namespace.Name)
	r.Waypoint(namespace.Labels)
	labels := registry.Labels{}
	maps.Copy(labels, namespace.Labels)
	labels[corev1.LabelMetadataName] = namespace.Name
	return r.Result(&registry.Namespace{Labels: labels, Distribution: r.Distribution(namespace.Annotations)})
}
