package meshconfig

import (
	"google.golang.org/protobuf/proto"
	mesh "istio.io/api/mesh/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/proxysettings"
	"github.com/fairway-mesh/fairway/registry"
)

// defaultConfig divides that field in two. What shapes listeners holds for running proxies too, so it
// is kept out of what pods are started with, where it would outrank a later change.
func (b *builder) defaultConfig(m *mesh.MeshConfig) {
	if m.GetDefaultConfig() == nil {
		return
	}
	atStart := proto.CloneOf(m.GetDefaultConfig())
	atStart.Tracing, atStart.MeshId = nil, ""
	settings, problems := proxysettings.Read(atStart, "defaultConfig")
	b.TrustedProxies, settings.TrustedProxies = atStart.GetGatewayTopology().GetNumTrustedProxies(), nil
	b.Proxy = settings
	for _, problem := range problems {
		if problem.Severity == registry.Invalid {
			problem.Remedy += " (until then it is ignored)"
		}
		b.Problems = append(b.Problems, problem)
	}
}
