package migration

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Values are the chart's. What is left empty keeps its default.
type Values struct {
	Revision          string        `json:"revision,omitempty"`
	ClusterID         string        `json:"clusterID,omitempty"`
	ClusterDomain     string        `json:"clusterDomain,omitempty"`
	RootCertConfigMap string        `json:"rootCertConfigMap,omitempty"`
	ExcludeNamespaces []string      `json:"excludeNamespaces,omitempty"`
	MeshConfig        tree          `json:"meshConfig"`
	Sidecar           sidecarValues `json:"sidecar"`
	Node              nodeValues    `json:"node,omitzero"`
	Ambient           ambientValues `json:"ambient,omitzero"`
}

type sidecarValues struct {
	DNSCapture bool                         `json:"dnsCapture"`
	Resources  *corev1.ResourceRequirements `json:"resources,omitempty"`
}

type nodeValues struct {
	CNIBinDir  string `json:"cniBinDir,omitempty"`
	CNIConfDir string `json:"cniConfDir,omitempty"`
}

type ambientValues struct {
	Enabled    *bool `json:"enabled,omitempty"`
	DNSCapture *bool `json:"dnsCapture,omitempty"`
}

func unless(value, usual string) string {
	if value == usual {
		return ""
	}
	return value
}

func (c *Cluster) values(from *istiod, revision string) Values {
	v := Values{
		Revision: revision, MeshConfig: from.mesh.values,
		ClusterID:         unless(from.clusterID(), defaultClusterID),
		ClusterDomain:     unless(from.domain(), defaultDomain),
		RootCertConfigMap: unless(from.rootConfigMap(), defaultRootConfigMap),
		Sidecar:           sidecarValues{DNSCapture: from.mesh.capturesDNS()},
		Node:              c.cniFolders(),
	}
	if from.injector != nil {
		v.Sidecar.Resources = from.injector.Global.Proxy.Resources
	}
	n := &c.nodes
	// Such pods start outside the mesh today. With ambient mode on, new ones would wait for ever.
	if n.seen && n.istioZtunnel == nil && n.ztunnel == nil && !c.betweenZtunnels() && len(c.ambientUsers()) > 0 {
		v.Ambient.Enabled = new(false)
	}
	if n.cniSettings["AMBIENT_DNS_CAPTURE"] == "false" {
		v.Ambient.DNSCapture = new(false)
	}
	// Not the namespaces that have sidecars: there the value would also keep Fairway from injecting.
	excluded := strings.FieldsFunc("kube-system,"+n.cniSettings["EXCLUDE_NAMESPACES"], func(r rune) bool { return r == ',' || r == ' ' })
	excluded = slices.DeleteFunc(excluded, func(name string) bool { return name != "kube-system" && c.wantsSidecars(name) })
	if excluded = slices.Compact(slices.Sorted(slices.Values(excluded))); len(excluded) > 1 {
		v.ExcludeNamespaces = excluded
	}
	return v
}

// wantsSidecars also goes by labels, which stay when a workload has moved or has no pod.
func (c *Cluster) wantsSidecars(namespace string) bool {
	asks := func(s subject) bool { return s.asksFor() != "" || c.istiodFor(s) != nil }
	return asks(subject{namespace: c.namespaces[namespace]}) || slices.ContainsFunc(c.workloads, func(w *workload) bool {
		return w.ref.Namespace == namespace && (w.runsIstiodProxy || w.injectable() && asks(c.subjectOf(w)))
	})
}

// cniFolders are istio-cni's, which are known to work, or else those of a platform that shows in the version.
func (c *Cluster) cniFolders() (folders nodeValues) {
	switch n := &c.nodes; {
	case n.istioCNI != nil:
		folders.CNIBinDir = unless(n.hostPath("cni-bin-dir"), "/opt/cni/bin")
		if n.chained() {
			folders.CNIConfDir = unless(n.hostPath("cni-net-dir"), "/etc/cni/net.d")
		}
	case strings.Contains(c.version, "-gke"):
		folders.CNIBinDir = "/home/kubernetes/bin"
	case strings.Contains(c.version, "+k3s"):
		folders = nodeValues{"/var/lib/rancher/k3s/data/cni", "/var/lib/rancher/k3s/agent/etc/cni/net.d"}
	}
	return folders
}
