package member

import (
	"net/netip"

	"github.com/fairway-mesh/fairway/internal/capture"
)

// A Pod is the part of a Kubernetes pod that matters here, under the same JSON names. The plugin
// starts once for every pod, and would spend most of its time initialising the real type's packages.
type Pod struct {
	Metadata `json:"metadata"`
	Spec     struct {
		HostNetwork    bool        `json:"hostNetwork"`
		ServiceAccount string      `json:"serviceAccountName"`
		InitContainers []Container `json:"initContainers"`
		Containers     []Container `json:"containers"`
	} `json:"spec"`
	Status struct {
		Phase  string `json:"phase"`
		PodIPs []struct {
			IP string `json:"ip"`
		} `json:"podIPs"`
	} `json:"status"`
}

// Metadata is that of a pod or a namespace.
type Metadata struct {
	UID         string            `json:"uid"`
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// A Container is one of a pod's containers.
type Container struct {
	Name string   `json:"name"`
	Args []string `json:"args"`
	Env  []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"env"`
	SecurityContext struct {
		RunAsUser  uint32 `json:"runAsUser"`
		RunAsGroup uint32 `json:"runAsGroup"`
	} `json:"securityContext"`
}

// mirrorAnnotation marks the API server's copy of a static pod, and holds the original's UID.
const mirrorAnnotation = "kubernetes.io/config.mirror"

// Is reports whether this is the pod that a runtime means by a UID, rather than an earlier or later
// one of the same name. A runtime that gives no UID has to be believed.
func (p *Pod) Is(uid string) bool {
	return uid == "" || uid == p.UID || uid == p.Annotations[mirrorAnnotation]
}

// Finished reports whether the pod's containers have ended for good.
func (p *Pod) Finished() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

// Running reports whether the pod is past its init containers.
func (p *Pod) Running() bool { return p.Status.Phase == "Running" }

// InjectedByIstiod reports whether the pod's sidecar is Istio's own.
func (p *Pod) InjectedByIstiod() bool {
	return capture.InjectedByIstiod(p.Annotations)
}

// IPs returns the addresses that the kubelet last reported, which may be those of an earlier sandbox.
func (p *Pod) IPs() []netip.Addr {
	var ips []netip.Addr
	for _, reported := range p.Status.PodIPs {
		if ip, err := netip.ParseAddr(reported.IP); err == nil {
			ips = append(ips, ip.Unmap())
		}
	}
	return ips
}

func (p *Pod) container(name string) *Container {
	for _, containers := range [][]Container{p.Spec.InitContainers, p.Spec.Containers} {
		for i := range containers {
			if containers[i].Name == name {
				return &containers[i]
			}
		}
	}
	return nil
}

func (c *Container) variable(name string) (value string) {
	for _, env := range c.Env {
		if env.Name == name {
			value = env.Value
		}
	}
	return value
}
