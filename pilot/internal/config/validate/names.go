package validate

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// hostname is looser than DNS: other registries allow underscores, and Istio a star within a label.
var hostname = regexp.MustCompile(`^(\*|(\*\.?)?[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*)$`)

// HostPattern checks a name or wildcard, and returns it in canonical form.
func (f Field) HostPattern(written string) string {
	name := strings.ToLower(strings.TrimSuffix(written, "."))
	switch {
	case written == "":
		f.Missing("name a host")
	case !hostname.MatchString(name) || len(name) > validation.DNS1123SubdomainMaxLength:
		f.Invalid(written, "not a host name", "write one such as reviews, api.example.com or *.example.com, without a port")
	}
	return name
}

// Host also takes an IP address, and completes a name without dots to a Service's in the rule's namespace.
func (f Field) Host(written string) string {
	if address, ok := ParseIP(written); ok {
		return address.String()
	}
	name := f.HostPattern(written)
	if name == "*" || strings.Contains(written, ".") {
		return name
	}
	if len(validation.IsDNS1123Label(f.Meta.Namespace)) > 0 { // only a file can have such a namespace
		f.Invalid(written, "a short name needs a namespace that is a DNS label", "correct metadata.namespace, or write the whole host name")
	}
	return f.ServiceHostname(name, f.Meta.Namespace)
}

// ServiceHostname returns the hostname of a Kubernetes Service.
func (f Field) ServiceHostname(name, namespace string) string {
	return name + "." + namespace + ".svc." + f.domain
}

// ParseIP reads an address without a zone, in canonical form.
func ParseIP(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	return address.Unmap(), err == nil && address.Zone() == ""
}

// IPRange checks an address or a CIDR range.
func (f Field) IPRange(text string) {
	if _, ok := ParseRange(text); !ok {
		f.Invalid(text, "not an IP address or range", "write one such as 10.0.0.1 or 10.0.0.0/8")
	}
}

// DNSLabel checks a name such as that of a namespace.
func (f Field) DNSLabel(name string) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		f.Invalid(name, "not a DNS label", "use 1 to 63 lower-case letters, digits and '-', beginning and ending with a letter or digit")
	}
}

// Labels checks labels, or a selector over them.
func (f Field) Labels(labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if len(validation.IsQualifiedName(key)) > 0 {
			f.Invalid(key, "not a label key", "use up to 63 letters, digits, '-', '_' and '.', after an optional prefix such as example.com/")
		}
		if len(validation.IsValidLabelValue(labels[key])) > 0 {
			f.At(key).Invalid(labels[key], "not a label value", "use up to 63 letters, digits, '-', '_' and '.'; there are no wildcards")
		}
	}
}

// ExportTo checks a list of namespaces to export to.
func (f Field) ExportTo(namespaces []string) {
	for i, namespace := range namespaces {
		if namespace != "." && namespace != "*" && namespace != "~" {
			f.Item(i).DNSLabel(namespace)
		}
	}
}

// ParseRange reads a CIDR range, or an IP address as the range that holds only itself.
func ParseRange(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err == nil
}
