package agent

import (
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// describe adds to Envoy's environment what names the workload in spans and logs. Of a repeated
// variable or attribute the last counts, so the attributes that the user has set come after ours.
func describe(node proxy.Node, environment []string) []string {
	attributes := []string{
		"service.name=" + node.ServiceName(), "service.version=" + node.CanonicalRevision(),
		"service.instance.id=" + node.Name + "." + node.Namespace, "k8s.namespace.name=" + node.Namespace,
	}
	if node.NodeName != "" {
		attributes = append(attributes, "k8s.pod.name="+node.Name)
	}
	for _, variable := range slices.Backward(environment) {
		if own, found := strings.CutPrefix(variable, proxy.ResourceAttributesEnv+"="); found && own != "" {
			attributes = append(attributes, own)
			break
		}
	}
	return append(slices.Clip(environment),
		proxy.ResourceAttributesEnv+"="+strings.Join(attributes, ","),
		proxy.CanonicalServiceEnv+"="+node.CanonicalService(),
		proxy.CanonicalRevisionEnv+"="+node.CanonicalRevision(),
		proxy.NamespaceEnv+"="+node.Namespace,
	)
}
