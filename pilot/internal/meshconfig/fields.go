package meshconfig

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spiffe/go-spiffe/v2/spiffeid"
	mesh "istio.io/api/mesh/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/registry"
)

func (b *builder) identity(m *mesh.MeshConfig) {
	if name := m.GetRootNamespace(); name != "" {
		b.RootNamespace = name
		if !isNamespace(name) {
			b.invalid("rootNamespace", name, "not a namespace's name", "use lower-case letters, digits and dashes")
		}
	}
	b.TrustDomain = cmp.Or(m.GetTrustDomain(), b.TrustDomain)
	b.checkTrustDomain("trustDomain", b.TrustDomain)
	b.TrustDomainAliases = m.GetTrustDomainAliases()
	for i, alias := range b.TrustDomainAliases {
		b.checkTrustDomain(fmt.Sprintf("trustDomainAliases[%d]", i), alias)
	}
	for i, root := range m.GetCaCertificates() {
		path := fmt.Sprintf("caCertificates[%d]", i)
		switch {
		// To trust a root without the limits written beside it would trust it too far.
		case root.GetSpiffeBundleUrl() != "" || len(root.GetCertSigners())+len(root.GetTrustDomains()) > 0:
			b.unsupported(path, "this root is not trusted: give it as pem alone")
		case !x509.NewCertPool().AppendCertsFromPEM([]byte(root.GetPem())):
			b.invalid(path+".pem", "", "holds no certificate", `write "pem: |" and the PEM text indented below it`)
		default:
			b.TrustRoots = append(b.TrustRoots, root.GetPem())
		}
	}
}

func (b *builder) checkTrustDomain(field, name string) {
	if domain, err := spiffeid.TrustDomainFromString(name); err != nil || domain.Name() != name {
		b.invalid(field, name, "not a trust domain", "write a lower-case name such as cluster.local")
	}
}

func (b *builder) visibility(m *mesh.MeshConfig) {
	b.exportTo(&b.DefaultServiceExportTo, "defaultServiceExportTo", m.GetDefaultServiceExportTo())
	b.exportTo(&b.DefaultVirtualServiceExportTo, "defaultVirtualServiceExportTo", m.GetDefaultVirtualServiceExportTo())
	b.exportTo(&b.DefaultDestinationRuleExportTo, "defaultDestinationRuleExportTo", m.GetDefaultDestinationRuleExportTo())
	for i, written := range m.GetDiscoverySelectors() {
		b.discoverySelector(fmt.Sprintf("discoverySelectors[%d]", i), written)
	}
	for i, setting := range m.GetServiceSettings() {
		for j, host := range setting.GetHosts() {
			host = strings.ToLower(host)
			if host != "*" && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) > 0 {
				b.invalid(fmt.Sprintf("serviceSettings[%d].hosts[%d]", i, j), host, "not a hostname", `write a full name, "*.suffix" or "*"`)
			}
			b.clusterLocal[host] = setting.GetSettings().GetClusterLocal()
		}
	}
}

func (b *builder) exportTo(into *registry.ExportTo, field string, written []string) {
	for i, target := range written {
		if target != "*" && target != "." && target != "~" && !isNamespace(target) {
			b.invalid(fmt.Sprintf("%s[%d]", field, i), target, "not a namespace", `write "*", ".", "~" or a namespace's name`)
		}
	}
	if len(written) > 0 {
		*into = written
	}
}

func (b *builder) discoverySelector(path string, written *mesh.LabelSelector) {
	var selector metav1.LabelSelector
	// As expressions in a fixed order, equal files give equal selectors.
	for _, key := range slices.Sorted(maps.Keys(written.GetMatchLabels())) {
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{written.GetMatchLabels()[key]},
		})
	}
	for _, e := range written.GetMatchExpressions() {
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: e.GetKey(), Operator: metav1.LabelSelectorOperator(e.GetOperator()), Values: e.GetValues(),
		})
	}
	compiled, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		b.invalid(path, "", err.Error(), "write a Kubernetes label selector, whose operators are In, NotIn, Exists and DoesNotExist")
	}
	b.DiscoverySelectors = append(b.DiscoverySelectors, compiled)
}

func (b *builder) traffic(m *mesh.MeshConfig) {
	if policy := m.GetOutboundTrafficPolicy(); policy != nil {
		b.RegistryOnly = policy.GetMode() == mesh.MeshConfig_OutboundTrafficPolicy_REGISTRY_ONLY
		if !b.RegistryOnly && policy.GetMode() != mesh.MeshConfig_OutboundTrafficPolicy_ALLOW_ANY {
			b.unsupported("outboundTrafficPolicy.mode", "ALLOW_ANY is used instead")
		}
		b.unimplemented(policy, "outboundTrafficPolicy", "mode")
	}
	if timeout := m.GetConnectTimeout(); timeout != nil {
		b.ConnectTimeout = timeout.AsDuration()
		if b.ConnectTimeout.Milliseconds() < 1 {
			b.invalid("connectTimeout", b.ConnectTimeout.String(), "too short", "allow at least 1ms")
		}
	}
	b.ProtocolDetectionTimeout = m.GetProtocolDetectionTimeout().AsDuration()
	if b.ProtocolDetectionTimeout < 0 {
		b.invalid("protocolDetectionTimeout", b.ProtocolDetectionTimeout.String(), "negative", "write 0s to wait for ever")
	}
	b.checkNotTooLong("connectTimeout", b.ConnectTimeout)
	b.checkNotTooLong("protocolDetectionTimeout", b.ProtocolDetectionTimeout)
	if auto := m.GetEnableAutoMtls(); auto != nil {
		b.AutoMTLS = auto.GetValue()
	}
	if setting := m.GetLocalityLbSetting(); setting != nil {
		b.localityLB(setting)
	}
	switch kind := m.GetPathNormalization().GetNormalization(); kind {
	case mesh.MeshConfig_ProxyPathNormalization_DEFAULT, mesh.MeshConfig_ProxyPathNormalization_BASE:
		b.PathNormalization = NormalizeBase
	case mesh.MeshConfig_ProxyPathNormalization_NONE:
		b.PathNormalization = NormalizeNone
	case mesh.MeshConfig_ProxyPathNormalization_MERGE_SLASHES:
		b.PathNormalization = NormalizeMergeSlashes
	case mesh.MeshConfig_ProxyPathNormalization_DECODE_AND_MERGE_SLASHES:
		b.PathNormalization = NormalizeDecodeAndMergeSlashes
	default:
		b.invalid("pathNormalization.normalization", kind.String(), "not a value of this field", "write its name, such as BASE")
	}
}

// MaxDuration bounds every duration that is sent to a proxy. Envoy rejects one that overflows its clock.
const MaxDuration = 10 * 365 * 24 * time.Hour

func (b *builder) checkNotTooLong(field string, d time.Duration) {
	if d > MaxDuration {
		b.invalid(field, "", "over the limit of 10 years", "shorten it")
	}
}

func isNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
