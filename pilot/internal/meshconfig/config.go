// Package meshconfig reads the part of Istio's MeshConfig that Fairway implements, and follows the
// file that holds it.
//
// A [Config] is complete and valid: defaults are filled in, and it never changes once published.
package meshconfig

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairway-mesh/fairway/pilot/internal/proxysettings"
	"github.com/fairway-mesh/fairway/registry"
)

// Config holds the settings of the whole mesh.
type Config struct {
	RootNamespace      string
	TrustDomain        string
	TrustDomainAliases []string
	TrustRoots         []string // PEM certificates that are trusted besides the CA's own

	DiscoverySelectors Selectors

	// None of the three is empty.
	DefaultServiceExportTo         registry.ExportTo
	DefaultVirtualServiceExportTo  registry.ExportTo
	DefaultDestinationRuleExportTo registry.ExportTo

	RegistryOnly             bool // traffic to unknown destinations is refused, not passed through
	ConnectTimeout           time.Duration
	ProtocolDetectionTimeout time.Duration // zero waits for ever
	AutoMTLS                 bool
	LocalityLB               *networking.LocalityLoadBalancerSetting // nil when turned off
	PathNormalization        PathNormalization
	TrustedProxies           uint32 // before a gateway that does not say

	AccessLogFile     string // empty for no access log
	AccessLogFormat   string // empty for the default; a JSON object under EncodingJSON
	AccessLogEncoding Encoding
	AccessLog         *Provider // those three as a provider, or nil

	Providers         []*Provider
	DefaultProviders  DefaultProviders
	Tracing           Tracing
	NoPrometheusMerge bool
	Proxy             proxysettings.Settings // what defaultConfig has proxies started with

	Limits Limits

	// Problems lists what is set but has no effect.
	Problems []registry.Problem

	clusterLocal map[string]bool // by hostname or wildcard
}

// Encoding is the form of an access log's lines.
type Encoding uint8

// The encodings.
const (
	EncodingText Encoding = iota
	EncodingJSON
)

// PathNormalization says how a request's path is tidied before it is routed and authorized.
type PathNormalization uint8

// The normalizations. Each from NormalizeBase on includes those before it.
const (
	NormalizeNone PathNormalization = iota
	NormalizeBase                   // RFC 3986
	NormalizeMergeSlashes
	NormalizeDecodeAndMergeSlashes
)

// Default returns the settings of a control plane in the given namespace of a cluster with the given
// DNS domain, when no file changes them.
func Default(namespace, domain string) *Config {
	return &Config{
		Providers:                      new(Config).builtInProviders(),
		DefaultProviders:               DefaultProviders{Metrics: []string{PrometheusProvider}},
		Tracing:                        Tracing{Sampling: defaultSampling},
		RootNamespace:                  namespace,
		TrustDomain:                    "cluster.local",
		DefaultServiceExportTo:         registry.ExportTo{"*"},
		DefaultVirtualServiceExportTo:  registry.ExportTo{"*"},
		DefaultDestinationRuleExportTo: registry.ExportTo{"*"},
		ConnectTimeout:                 10 * time.Second,
		AutoMTLS:                       true,
		LocalityLB:                     &networking.LocalityLoadBalancerSetting{},
		PathNormalization:              NormalizeBase,
		Limits:                         DefaultLimits(),
		clusterLocal: map[string]bool{
			"*.kube-system.svc." + domain:             true,
			"kubernetes.default.svc." + domain:        true,
			"fairway." + namespace + ".svc." + domain: true,
			"istiod." + namespace + ".svc." + domain:  true,
		},
	}
}

// Equal reports whether replacing c by other would change nothing.
func (c *Config) Equal(other *Config) bool {
	if c == nil || other == nil {
		return c == other
	}
	a, b := *c, *other
	a.LocalityLB, b.LocalityLB = nil, nil
	return reflect.DeepEqual(a, b) && proto.Equal(c.LocalityLB, other.LocalityLB)
}

// SameEffect reports whether the two differ at most in settings that have no effect.
func (c *Config) SameEffect(other *Config) bool {
	like := *other
	like.Problems = c.Problems
	return c.Equal(&like)
}

// Selects reports whether a namespace with the given labels is part of the mesh.
func (c *Config) Selects(namespace registry.Labels) bool {
	return c.DiscoverySelectors.Selects(namespace)
}

// ClusterLocal reports whether clients may use only their own cluster's endpoints of a host.
// The most specific pattern decides.
func (c *Config) ClusterLocal(hostname string) bool {
	if local, found := c.clusterLocal[hostname]; found {
		return local
	}
	for more := true; more; {
		_, hostname, more = strings.Cut(hostname, ".")
		if local, found := c.clusterLocal["*."+hostname]; found {
			return local
		}
	}
	return c.clusterLocal["*"]
}

// Selectors pick the namespaces that match any one of them. An empty list picks all.
type Selectors []labels.Selector

// Selects reports whether a namespace with the given labels is picked.
func (s Selectors) Selects(namespace registry.Labels) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(one labels.Selector) bool { return one.Matches(labels.Set(namespace)) })
}

// TrustDomains returns the mesh's trust domain and then its aliases.
func (c *Config) TrustDomains() []string {
	return append([]string{c.TrustDomain}, c.TrustDomainAliases...)
}
