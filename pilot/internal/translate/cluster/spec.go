// Package cluster translates a service and its DestinationRule into clusters and endpoint
// assignments, for Envoy and for proxyless gRPC. Its functions are pure.
package cluster

import (
	"cmp"
	"iter"
	"strconv"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Client is all that clusters depend on in the proxy that gets them.
type Client struct {
	Families  proxy.Families
	Proxyless bool
	NoSDS     bool
	Gateway   bool // it has no application beside it
	Waypoint  bool // it is that kind of gateway
	HBONE     bool // it can speak it, and the mesh needs it
	Metrics   bool // it reports the standard metrics, which name services and workloads
}

// A Name identifies an outbound cluster, and its assignment.
type Name struct {
	Port             uint16
	Subset, Hostname string
}

func (n Name) String() string {
	return "outbound|" + strconv.Itoa(int(n.Port)) + "|" + n.Subset + "|" + n.Hostname
}

// ParseName is the inverse of [Name.String].
func ParseName(text string) (Name, bool) {
	parts := strings.Split(text, "|")
	if len(parts) != 4 {
		return Name{}, false
	}
	port, _ := strconv.ParseUint(parts[1], 10, 16)
	name := Name{uint16(port), parts[2], parts[3]}
	return name, name.String() == text
}

// An Upstream is a service as one kind of client reaches it.
type Upstream struct {
	Mesh    *meshconfig.Config
	Service *aggregate.Service
	Rule    *networking.DestinationRule // may be nil
	Client  Client

	Allowance destinationrule.Allowance // of the rule

	// ViaWaypoint says that the backends are the service's waypoint, which applies the rule.
	ViaWaypoint bool
}

// A Spec is one cluster of an upstream: a port, of the whole service or of a subset.
type Spec struct {
	Upstream
	Name Name

	Balancer    *networking.LoadBalancerSettings
	Connections *networking.ConnectionPoolSettings
	outliers    *networking.OutlierDetection
	tls         *networking.ClientTLSSettings
	retryBudget *networking.TrafficPolicy_RetryBudget

	// BackendTLS, if set, takes the place of the rule's TLS.
	BackendTLS *mtls.Origination
	// Closed says that a secret which the cluster needs cannot be had.
	Closed bool

	port       registry.Port
	undeclared bool // the port's protocol is a guess
	labels     registry.Labels
	provider   string // its name, if the proxy calls it on its own behalf
}

// Specs yields every cluster of the upstream.
func (u Upstream) Specs() iter.Seq[Spec] {
	return func(yield func(Spec) bool) {
		for _, port := range u.Service.Ports {
			if !yield(u.spec(port.Port, nil)) {
				return
			}
			for _, subset := range u.Allowance.Subsets(u.Rule) {
				if !yield(u.spec(port.Port, subset)) {
					return
				}
			}
		}
	}
}

// Spec returns one cluster of the upstream, if it has that port and subset.
func (u Upstream) Spec(port uint16, subset string) (Spec, bool) {
	served := u.Service.Port(port)
	if served == nil {
		return Spec{}, false
	}
	if subset == "" {
		return u.spec(served.Port, nil), true
	}
	for _, defined := range u.Allowance.Subsets(u.Rule) {
		if defined.GetName() == subset {
			return u.spec(served.Port, defined), true
		}
	}
	return Spec{}, false
}

func (u Upstream) spec(port registry.Port, subset *networking.Subset) Spec {
	p := Spec{Upstream: u, Name: Name{port.Number, subset.GetName(), u.Service.Hostname}, port: port, labels: subset.GetLabels()}
	if u.Client.Gateway && !u.Client.Waypoint && port.Protocol == registry.ProtocolAuto {
		p.port.Protocol = registry.ProtocolHTTP // that a browser speaks HTTP/2 says nothing of the backend
		p.undeclared = true
	}
	if u.ViaWaypoint {
		p.labels = nil
		return p
	}
	p.apply(u.Rule.GetTrafficPolicy())
	p.apply(subset.GetTrafficPolicy())
	return p
}

// apply lays a policy over the cluster's. Settings for its port replace all, even those they leave out.
func (p *Spec) apply(policy *networking.TrafficPolicy) {
	p.retryBudget = cmp.Or(policy.GetRetryBudget(), p.retryBudget)
	for _, own := range policy.GetPortLevelSettings() {
		if own.GetPort().GetNumber() == uint32(p.Name.Port) {
			p.Balancer, p.Connections, p.outliers, p.tls = own.GetLoadBalancer(), own.GetConnectionPool(), own.GetOutlierDetection(), own.GetTls()
			return
		}
	}
	p.Balancer = cmp.Or(policy.GetLoadBalancer(), p.Balancer)
	p.Connections = cmp.Or(policy.GetConnectionPool(), p.Connections)
	p.outliers = cmp.Or(policy.GetOutlierDetection(), p.outliers)
	p.tls = cmp.Or(policy.GetTls(), p.tls)
}

// Discovery says how a cluster finds its endpoints.
type Discovery uint8

// The ways to find endpoints.
const (
	ByAssignment Discovery = iota // they are sent apart from the cluster
	ByDNS                         // the cluster lists names for the client to resolve
	ByOriginalDestination
	Nowhere // the rule demands TLS that this client cannot do, so it is given nothing to connect to
)

// Discovery returns how the cluster finds its endpoints.
func (p Spec) Discovery() Discovery {
	resolution := p.Service.Owner.Resolution
	switch {
	case !p.canSecure():
		return Nowhere
	case p.ViaWaypoint:
		return p.discoveryViaWaypoint()
	case p.Client.Waypoint && resolution == registry.ResolveNone && !p.Service.Owner.Kubernetes() && p.provider == "":
		return p.discoveryAtWaypoint()
	// A gateway's connections are addressed to the gateway itself.
	case !p.Client.Proxyless && !p.Client.Gateway && p.provider == "" && (resolution == registry.ResolveNone || p.Balancer.GetSimple() == networking.LoadBalancerSettings_PASSTHROUGH):
		return ByOriginalDestination
	case resolution == registry.ResolveDNS || resolution == registry.ResolveDNSRoundRobin:
		return ByDNS
	}
	return ByAssignment
}

// ConnectionsOn returns the connection pool that a rule gives one port of its service, or nil.
func ConnectionsOn(rule *networking.DestinationRule, port uint16) *networking.ConnectionPoolSettings {
	p := Spec{Name: Name{Port: port}}
	p.apply(rule.GetTrafficPolicy())
	return p.Connections
}
