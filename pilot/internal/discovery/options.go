package discovery

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

// Options configure a control plane. An empty address turns its listener off.
type Options struct {
	Kubeconfig string
	Namespace  string
	Revision   revision.Identity
	ClusterID  string
	Domain     string
	MeshConfig string
	ConfigDir  string
	Consul     ConsulOptions
	Remote     RemoteOptions
	Sources    []registry.Source // besides the built-in ones

	GRPCAddr       string
	SecureGRPCAddr string
	HTTPSAddr      string
	HTTPAddr       string
	MonitoringAddr string

	IstiodNamespace    string
	TrustedNodeAccount string
	MaxConnectionAge   time.Duration
	SelfCheckInterval  time.Duration

	Limits   meshconfig.Limits
	Security SecurityOptions
	JWKS     JWKSOptions
	Webhooks WebhookOptions
}

// Register defines the flags that set o. Where istiod has a flag for the same thing, they share its name.
func (o *Options) Register(flags *pflag.FlagSet) {
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "kubeconfig file of the cluster to serve (default: the pod's own cluster, if any)")
	flags.StringVarP(&o.Namespace, "namespace", "n", cmp.Or(os.Getenv("POD_NAMESPACE"), "istio-system"), "the control plane's own namespace")
	flags.StringVar(&o.Revision.Revision, "revision", "", "name by which the label istio.io/rev selects this control plane (default: it is the default one)")
	flags.StringSliceVar(&o.Revision.Tags, "revisionTags", nil, "further such names")
	flags.StringVar(&o.ClusterID, "clusterID", "Kubernetes", "name of that cluster within the mesh")
	flags.StringVar(&o.Domain, "domain", "cluster.local", "the cluster's DNS domain")
	flags.StringVar(&o.MeshConfig, "meshConfig", "", "mesh config file, reloaded when it changes")
	flags.StringVar(&o.ConfigDir, "configDir", "", "folder of manifests to serve, besides the cluster's objects or without a cluster")
	o.Consul.register(flags)
	o.Remote.register(flags)

	flags.StringVar(&o.GRPCAddr, "grpcAddr", "127.0.0.1:15010", "address for plaintext xDS, which authenticates nobody")
	flags.StringVar(&o.SecureGRPCAddr, "secureGRPCAddr", ":15012", "address for xDS and the CA over TLS; needs a cluster")
	flags.StringVar(&o.HTTPSAddr, "httpsAddr", ":15017", "address for the webhooks; needs a cluster")
	flags.StringVar(&o.HTTPAddr, "httpAddr", ":8080", "address for /ready")
	flags.StringVar(&o.MonitoringAddr, "monitoringAddr", ":15014", "address for /metrics, and for /debug/pprof/ on loopback")

	flags.StringVar(&o.IstiodNamespace, "istiodNamespace", "istio-system", "where to look for an istiod, to which the GatewayClass istio is left")
	flags.StringVar(&o.TrustedNodeAccount, "trustedNodeAccount", "", "ztunnel's service account, as namespace/name (default: ztunnel in --namespace)")
	flags.DurationVar(&o.MaxConnectionAge, "keepaliveMaxServerConnectionAge", 30*time.Minute,
		"age, give or take a tenth, at which a client is made to reconnect, so that replicas even out; 0 for never")
	flags.DurationVar(&o.SelfCheckInterval, "selfCheckInterval", 30*time.Minute, "how often to compare one client's config with a fresh rebuild; 0 for never")
	o.Limits.Register(flags)
	o.Security.register(flags)
	o.JWKS.register(flags)
	o.Webhooks.register(flags)
}

// complete checks the options and fills in those that follow from others.
func (o *Options) complete() error {
	o.TrustedNodeAccount = cmp.Or(o.TrustedNodeAccount, o.Namespace+"/ztunnel")
	switch {
	case len(validation.IsDNS1123Label(o.Namespace)) > 0:
		return fmt.Errorf("--namespace %q is not a namespace's name", o.Namespace)
	case len(validation.IsDNS1123Label(o.IstiodNamespace)) > 0:
		return fmt.Errorf("--istiodNamespace %q is not a namespace's name", o.IstiodNamespace)
	case len(validation.IsDNS1123Subdomain(o.Domain)) > 0:
		return fmt.Errorf("--domain %q is not a DNS name such as cluster.local", o.Domain)
	case o.ClusterID == "" || o.ClusterID == files.Name:
		return fmt.Errorf("--clusterID %q cannot name a cluster: choose another", o.ClusterID)
	case strings.Count(o.TrustedNodeAccount, "/") != 1:
		return fmt.Errorf("--trustedNodeAccount %q must have the form namespace/name", o.TrustedNodeAccount)
	case o.MaxConnectionAge < 0 || o.SelfCheckInterval < 0:
		return fmt.Errorf("--keepaliveMaxServerConnectionAge %v and --selfCheckInterval %v must not be negative", o.MaxConnectionAge, o.SelfCheckInterval)
	}
	for _, tag := range o.Revision.Tags {
		if err := revision.CheckName("--revisionTags", tag); err != nil {
			return err
		}
	}
	return cmp.Or(revision.CheckName("--revision", o.Revision.Name()), o.Security.check())
}
