package rules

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

// hostPattern checks a name or wildcard, and returns it in canonical form.
func (f field) hostPattern(written string) string {
	name := strings.ToLower(strings.TrimSuffix(written, "."))
	switch {
	case written == "":
		f.missing("name a host")
	case !hostname.MatchString(name) || len(name) > validation.DNS1123SubdomainMaxLength:
		f.invalid(written, "not a host name", "write one such as reviews, api.example.com or *.example.com, without a port")
	}
	return name
}

// host also takes an IP address, and completes a name without dots to a Service's in the rule's namespace.
func (f field) host(written string) string {
	if address, ok := parseIP(written); ok {
		return address.String()
	}
	name := f.hostPattern(written)
	if name == "*" || strings.Contains(written, ".") {
		return name
	}
	return name + "." + f.Meta.Namespace + ".svc." + f.domain
}

func parseIP(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	return address.Unmap(), err == nil && address.Zone() == ""
}

func (f field) ipRange(text string) {
	if _, ok := ParseRange(text); !ok {
		f.invalid(text, "not an IP address or range", "write one such as 10.0.0.1 or 10.0.0.0/8")
	}
}

func (f field) dnsLabel(name string) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		f.invalid(name, "not a DNS label", "use 1 to 63 lower-case letters, digits and '-', beginning and ending with a letter or digit")
	}
}

func (f field) labels(labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if len(validation.IsQualifiedName(key)) > 0 {
			f.invalid(key, "not a label key", "use up to 63 letters, digits, '-', '_' and '.', after an optional prefix such as example.com/")
		}
		if len(validation.IsValidLabelValue(labels[key])) > 0 {
			f.at(key).invalid(labels[key], "not a label value", "use up to 63 letters, digits, '-', '_' and '.'; there are no wildcards")
		}
	}
}

func (f field) exportTo(namespaces []string) {
	for i, namespace := range namespaces {
		if namespace != "." && namespace != "*" && namespace != "~" {
			f.item(i).dnsLabel(namespace)
		}
	}
}
