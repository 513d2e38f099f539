package proxy

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
)

// A NamingRule derives a workload's name in traces from its labels.
type NamingRule string

// The rules, under the names of Istio's tracingServiceName.
const (
	AppAndNamespace       NamingRule = "APP_LABEL_AND_NAMESPACE"
	CanonicalOnly         NamingRule = "CANONICAL_NAME_ONLY"
	CanonicalAndNamespace NamingRule = "CANONICAL_NAME_AND_NAMESPACE"
)

// NamingRules lists them, the default first.
var NamingRules = []NamingRule{AppAndNamespace, CanonicalOnly, CanonicalAndNamespace}

// Name applies the rule, or if it is empty the default one.
func (r NamingRule) Name(n Node) string {
	switch r {
	case CanonicalOnly:
		return n.CanonicalService()
	case CanonicalAndNamespace:
		return n.CanonicalService() + "." + n.Namespace
	}
	return cmp.Or(n.Labels["app"], n.Labels["app.kubernetes.io/name"], n.workloadName()) + "." + n.Namespace
}

// ServiceName returns the name that the workload has in traces.
func (n Node) ServiceName() string { return cmp.Or(n.Tracing.ServiceName, AppAndNamespace.Name(n)) }

const maxServiceNameBytes = 512

// CheckServiceName says why a name cannot be among OTEL_RESOURCE_ATTRIBUTES, if it cannot.
func CheckServiceName(name string) error {
	if len(name) > maxServiceNameBytes || strings.ContainsAny(name, ",=") || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a name has at most %d bytes, and no ',', '=' or control character", maxServiceNameBytes)
	}
	return nil
}

// CanonicalService returns the name that all versions of the workload share.
func (n Node) CanonicalService() string {
	return istiostats.CanonicalService(n.Labels, n.workloadName())
}

// CanonicalRevision returns the workload's version.
func (n Node) CanonicalRevision() string {
	return istiostats.CanonicalRevision(n.Labels, "latest")
}

// workloadName returns the pod's name without what its controller has added.
func (n Node) workloadName() string {
	if hash := n.Labels["pod-template-hash"]; hash != "" {
		name, _, _ := strings.Cut(n.Name, "-"+hash)
		return name
	}
	if last := strings.LastIndexByte(n.Name, '-'); last > 0 && n.Labels["controller-revision-hash"] != "" {
		return n.Name[:last] // a StatefulSet's or a DaemonSet's
	}
	return n.Name
}
