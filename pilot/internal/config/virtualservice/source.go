package virtualservice

import (
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
)

// meshGateway is the gateway name that stands for every sidecar.
const meshGateway = "mesh"

// BindsToMesh reports whether a list of gateways includes the sidecars.
func BindsToMesh(gateways []string) bool {
	return len(gateways) == 0 || slices.Contains(gateways, meshGateway)
}

// Sources returns the namespaces and labels by which the routes tell the mesh's clients apart.
func Sources(spec Spec) (tested configstore.Exceptions) {
	for _, rule := range spec.GetHttp() {
		addSources(&tested, rule.GetMatch())
	}
	for _, rule := range spec.GetTls() {
		addSources(&tested, rule.GetMatch())
	}
	for _, rule := range spec.GetTcp() {
		addSources(&tested, rule.GetMatch())
	}
	return tested
}

func addSources[M ClientMatch](to *configstore.Exceptions, matches []M) {
	for _, m := range matches {
		if !BindsToMesh(m.GetGateways()) {
			continue
		}
		to.Labels = configstore.AppendLabelTests(to.Labels, m.GetSourceLabels())
		if m.GetSourceNamespace() != "" {
			to.Namespaces = append(to.Namespaces, m.GetSourceNamespace())
		}
	}
}
