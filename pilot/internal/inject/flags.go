package inject

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

// Flags describe the injected sidecar, to `fairway inject` and `fairway discovery` alike.
type Flags struct {
	Settings Settings // Domain, Cluster, Revision and RootConfigMap are the command's to set

	pullPolicy       string
	requests, limits []string
}

// Register defines the flags.
func (f *Flags) Register(flags *pflag.FlagSet) {
	s := &f.Settings
	flags.StringVar(&s.AgentImage, "agentImage", release.ControlPlaneImage, "Fairway's own image, from which injected pods take the agent")
	flags.StringVar(&s.EnvoyImage, "envoyImage", release.EnvoyImage, "the sidecar's image: any that has envoy on its PATH")
	flags.StringVar(&f.pullPolicy, "imagePullPolicy", string(corev1.PullIfNotPresent), "pull policy of both images")
	flags.StringSliceVar(&s.PullSecrets, "imagePullSecrets", nil, "Secrets to add to injected pods for pulling both images")
	flags.StringSliceVar(&f.requests, "sidecarRequests", []string{"cpu=100m", "memory=128Mi"}, "the sidecar's resource requests")
	flags.StringSliceVar(&f.limits, "sidecarLimits", []string{"cpu=2", "memory=1Gi"}, "the sidecar's resource limits")
	flags.BoolVar(&s.DNSCapture, "sidecarDNSCapture", true, "sidecars answer DNS for hosts that Kubernetes does not know")
	flags.BoolVar(&s.Lazy, "sidecarLazy", true, "a sidecar's Envoy gets a service only when the pod first calls it")
	flags.StringVar(&s.DiscoveryAddr, "sidecarDiscoveryAddr", "", "where sidecars find the TLS port (default fairway[-<revision>].<namespace>.svc:15012)")
}

// Parse returns the settings for a control plane in the given namespace.
func (f *Flags) Parse(namespace string) (s Settings, err error) {
	s = f.Settings
	if s.AgentImage == "" || s.EnvoyImage == "" {
		return s, errors.New("--agentImage and --envoyImage cannot be empty")
	}
	switch s.PullPolicy = corev1.PullPolicy(f.pullPolicy); s.PullPolicy {
	case corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever:
	default:
		return s, fmt.Errorf("--imagePullPolicy %q: use Always, IfNotPresent or Never", f.pullPolicy)
	}
	if s.Revision != "" {
		if err := revision.CheckName("--revision", s.Revision); err != nil {
			return s, err
		}
	}
	if s.DiscoveryAddr == "" {
		s.DiscoveryAddr = revision.ObjectName(s.Revision) + "." + namespace + ".svc:15012"
	}
	if _, _, err := net.SplitHostPort(s.DiscoveryAddr); err != nil {
		return s, fmt.Errorf("--sidecarDiscoveryAddr %q: use host:port", s.DiscoveryAddr)
	}
	if s.Resources.Requests, err = parseResources("--sidecarRequests", f.requests); err != nil {
		return s, err
	}
	s.Resources.Limits, err = parseResources("--sidecarLimits", f.limits)
	return s, err
}

func parseResources(flag string, written []string) (corev1.ResourceList, error) {
	list := corev1.ResourceList{}
	for _, entry := range written {
		name, text, _ := strings.Cut(entry, "=")
		quantity, err := resource.ParseQuantity(text)
		if err != nil || quantity.Sign() < 0 {
			return nil, fmt.Errorf("%s %q: use a resource and a quantity, such as memory=256Mi", flag, entry)
		}
		list[corev1.ResourceName(name)] = quantity
	}
	return list, nil
}
