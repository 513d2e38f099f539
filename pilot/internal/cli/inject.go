package cli

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/inject"
)

func injectCommand() *cobra.Command {
	var (
		f               sidecarFlags
		file, namespace string
	)
	cmd := &cobra.Command{
		Use:   "inject -f FILE",
		Short: "Add the sidecar to the pods of a manifest",
		Long: `Print a manifest with the sidecar added to each pod and pod template, as the webhook would add
it. Other objects, pods labelled sidecar.istio.io/inject=false and pods that have a sidecar pass
through. It needs no cluster.`,
		Example: `  fairway inject -f app.yaml | kubectl apply -f -`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := f.parse(namespace)
			if err != nil {
				return exitError{exitUsage, err}
			}
			var content []byte
			switch file {
			case "":
				return exitError{exitUsage, errors.New("name a manifest with -f, or use -f - for standard input")}
			case "-":
				file = "stdin"
				content, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), manifest.MaxSize+1))
			default:
				content, err = manifest.ReadFile(file)
			}
			if err != nil {
				return err
			}
			injected, warnings, err := settings.File(file, content)
			if err != nil {
				return err
			}
			for _, warning := range warnings {
				cmd.PrintErrln("warning:", warning)
			}
			_, err = cmd.OutOrStdout().Write(injected)
			return err
		},
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringVarP(&file, "filename", "f", "", "the manifest, or - for standard input")
	flags.StringVar(&namespace, "fairwayNamespace", "istio-system", "the control plane's namespace")
	flags.StringVar(&f.settings.Domain, "domain", "cluster.local", "DNS domain of the cluster")
	flags.StringVar(&f.settings.Cluster, "clusterID", "", "the pods' cluster, if not the control plane's own")
	flags.StringVar(&f.settings.RootConfigMap, "rootCertConfigMap", controller.DefaultConfigMap, "the ConfigMap with the mesh's roots")
	return cmd
}

// sidecarFlags describe the injected sidecar, to `fairway inject` and `fairway discovery` alike.
type sidecarFlags struct {
	settings         inject.Settings
	pullPolicy       string
	requests, limits []string
}

func (f *sidecarFlags) register(flags *pflag.FlagSet) {
	s := &f.settings
	flags.StringVar(&s.AgentImage, "agentImage", release.ControlPlaneImage, "Fairway's own image, from which injected pods take the agent")
	flags.StringVar(&s.EnvoyImage, "envoyImage", release.EnvoyImage, "the sidecar's image: any that has envoy on its PATH")
	flags.StringVar(&f.pullPolicy, "imagePullPolicy", string(corev1.PullIfNotPresent), "pull policy of both images")
	flags.StringSliceVar(&s.PullSecrets, "imagePullSecrets", nil, "Secrets to add to injected pods for pulling both images")
	flags.StringSliceVar(&f.requests, "sidecarRequests", []string{"cpu=100m", "memory=128Mi"}, "the sidecar's resource requests")
	flags.StringSliceVar(&f.limits, "sidecarLimits", []string{"memory=1Gi"}, "the sidecar's resource limits")
	flags.BoolVar(&s.DNSCapture, "sidecarDNSCapture", true, "sidecars answer DNS for hosts that Kubernetes does not know")
	flags.StringVar(&s.DiscoveryAddr, "sidecarDiscoveryAddr", "", "where sidecars find the TLS port (default fairway.<namespace>.svc:15012)")
}

// parse returns the settings for a control plane in the given namespace.
func (f *sidecarFlags) parse(namespace string) (s inject.Settings, err error) {
	s = f.settings
	if s.AgentImage == "" || s.EnvoyImage == "" {
		return s, errors.New("--agentImage and --envoyImage cannot be empty")
	}
	switch s.PullPolicy = corev1.PullPolicy(f.pullPolicy); s.PullPolicy {
	case corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever:
	default:
		return s, fmt.Errorf("--imagePullPolicy %q: use Always, IfNotPresent or Never", f.pullPolicy)
	}
	if s.DiscoveryAddr == "" {
		s.DiscoveryAddr = "fairway." + namespace + ".svc:15012"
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
