package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
)

// nodeFlags describe the workload that an xDS client speaks for. Values set before register are
// the defaults.
type nodeFlags struct {
	name, namespace, serviceAccount string
	cluster, network, nodeName      string
	domain, locality, interception  string
	idleTimeout                     string
	http10                          bool
	ips                             []string
	labels                          map[string]string
	dnsCapture, router, waypoint    bool
	trustedProxies                  *uint32
	tracing                         proxy.Tracing
	naming                          proxy.NamingRule
}

func (f *nodeFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.name, "name", f.name, "name of the pod or machine")
	flags.StringVarP(&f.namespace, "namespace", "n", f.namespace, "the workload's namespace")
	flags.StringVar(&f.serviceAccount, "serviceAccount", f.serviceAccount, "the workload's service account")
	flags.StringSliceVar(&f.ips, "ip", f.ips, "the workload's IP addresses, the primary one first")
	flags.StringToStringVar(&f.labels, "labels", nil, "the workload's labels, as app=web,version=v1")
	flags.StringVar(&f.cluster, "clusterID", f.cluster, "the workload's cluster, if not the control plane's own")
	flags.StringVar(&f.network, "network", f.network, "the workload's network")
	flags.StringVar(&f.nodeName, "nodeName", f.nodeName, "the Kubernetes node that the workload runs on")
	flags.StringVar(&f.domain, "domain", "cluster.local", "DNS domain of the cluster")
	flags.StringVar(&f.locality, "locality", "", "where the workload runs, as region/zone/subzone")
	flags.StringVar(&f.interception, "interception", f.interception, "how traffic reaches Envoy: REDIRECT (by firewall rules) or NONE (on its own ports)")
	flags.BoolVar(&f.dnsCapture, "dnsCapture", f.dnsCapture, "the mesh answers the workload's DNS, so automatic virtual IPs are routed")
	flags.StringVar(&f.idleTimeout, "idleTimeout", os.Getenv(capture.IdleTimeoutEnv), "how long Envoy keeps an idle connection, if not 1h; 0s for no limit. Also "+capture.IdleTimeoutEnv)
	http10, _ := strconv.ParseBool(os.Getenv(capture.HTTP10Env))
	flags.BoolVar(&f.http10, "http10", http10, "Envoy serves HTTP/1.0. Also "+capture.HTTP10Env)
	flags.BoolVar(&f.router, "router", f.router, "Envoy is a gateway, and captures nothing")
	flags.BoolVar(&f.waypoint, "waypoint", f.waypoint, "with --router: the gateway is a waypoint")
	flags.Func("numTrustedProxies", "the `number` of proxies before a gateway whose X-Forwarded-For it believes (default: as the mesh config says)", func(text string) error {
		count, err := strconv.ParseUint(text, 10, 32)
		f.trustedProxies = new(uint32(count))
		return err
	})
	f.registerTracing(flags)
}

func (f *nodeFlags) registerTracing(flags *pflag.FlagSet) {
	flags.Func("serviceCluster", "the workload's `name` in traces (default: by --tracingServiceName)", func(name string) error {
		f.tracing.ServiceName = name
		return proxy.CheckServiceName(name)
	})
	flags.Func("tracingServiceName", fmt.Sprint("the `rule` that names the workload in traces: one of ", proxy.NamingRules), func(rule string) error {
		if f.naming = proxy.NamingRule(rule); !slices.Contains(proxy.NamingRules, f.naming) {
			return fmt.Errorf("use one of %v", proxy.NamingRules)
		}
		return nil
	})
	flags.Func("traceSampling", "the `percent` of requests to trace where no Telemetry says (default: as the mesh config says)", func(text string) error {
		percent, err := strconv.ParseFloat(text, 64)
		if inRange := percent >= 0 && percent <= 100; err != nil || !inRange {
			return errors.New("use a number from 0 to 100")
		}
		f.tracing.Sampling = &percent
		return nil
	})
}

func (f *nodeFlags) node() (proxy.Node, error) {
	node := proxy.Node{
		Kind:           proxy.Sidecar,
		Name:           f.name,
		Namespace:      f.namespace,
		Domain:         f.domain,
		ServiceAccount: f.serviceAccount,
		Cluster:        f.cluster,
		Network:        f.network,
		NodeName:       f.nodeName,
		Labels:         f.labels,
		Interception:   proxy.Interception(strings.ToUpper(f.interception)),
		DNSCapture:     f.dnsCapture,
		TrustedProxies: f.trustedProxies,
	}
	switch {
	case f.name == "":
		return proxy.Node{}, errors.New("--name is required")
	case f.router && f.dnsCapture:
		return proxy.Node{}, errors.New("--dnsCapture cannot go with --router: a gateway captures nothing")
	case f.waypoint && !f.router:
		return proxy.Node{}, errors.New("--waypoint needs --router: a waypoint is a kind of gateway")
	case f.namespace == "":
		return proxy.Node{}, errors.New("--namespace is required")
	}
	if f.router {
		node.Kind, node.Interception = proxy.Router, proxy.None
	}
	if f.waypoint {
		node.Kind = proxy.Waypoint
	}
	if node.Tracing = f.tracing; node.Tracing.ServiceName == "" {
		node.Tracing.ServiceName = f.naming.Name(node)
	}
	node.Connections.HTTP10 = f.http10
	if err := node.Connections.SetIdleTimeout(f.idleTimeout); err != nil {
		return proxy.Node{}, fmt.Errorf("--idleTimeout: %w", err)
	}
	var err error
	if node.IPs, err = parseIPs(f.ips); err != nil {
		return proxy.Node{}, err
	}
	region, rest, _ := strings.Cut(f.locality, "/")
	zone, subzone, _ := strings.Cut(rest, "/")
	node.Locality = registry.Locality{Region: region, Zone: zone, Subzone: subzone}
	// Whatever the control plane would refuse is refused here, where the user is looking.
	return proxy.Parse(node.Proto())
}

func parseIPs(texts []string) ([]netip.Addr, error) {
	if len(texts) == 0 {
		return nil, errors.New("--ip is required")
	}
	var ips []netip.Addr
	for _, text := range texts {
		ip, err := netip.ParseAddr(text)
		if err != nil {
			return nil, fmt.Errorf("--ip %q is not an IP address", text)
		}
		ips = append(ips, ip)
	}
	return ips, nil
}

const defaultAdminAddr = "127.0.0.1:15000"

// envoyFlags are the settings of Envoy's bootstrap that do not describe the workload.
type envoyFlags struct {
	admin    string
	protocol string
	maxHeap  uint64
}

func (f *envoyFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.admin, "adminAddr", defaultAdminAddr, "loopback address of Envoy's admin interface")
	flags.StringVar(&f.protocol, "protocol", "delta", "xDS variant that Envoy speaks: delta or sotw (state of the world)")
	flags.Uint64Var(&f.maxHeap, "maxHeap", 0, "size of Envoy's heap, in bytes, near which it refuses requests and connections; 0 for no limit")
}

func (f *envoyFlags) parse() (admin netip.AddrPort, stateOfTheWorld bool, err error) {
	if f.protocol != "delta" && f.protocol != "sotw" {
		return admin, false, fmt.Errorf("--protocol %q: use delta or sotw", f.protocol)
	}
	if f.admin != "" {
		if admin, err = netip.ParseAddrPort(f.admin); err != nil {
			return admin, false, fmt.Errorf("--adminAddr %q: use a loopback IP and a port, such as 127.0.0.1:15000", f.admin)
		}
	}
	return admin, f.protocol == "sotw", nil
}
