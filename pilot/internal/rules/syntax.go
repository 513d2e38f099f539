package rules

import (
	"net/netip"
	"slices"
	"strings"
)

// meshGateway is the gateway name that stands for every sidecar.
const meshGateway = "mesh"

// BindsToMesh reports whether a list of gateways includes the sidecars.
func BindsToMesh(gateways []string) bool {
	return len(gateways) == 0 || slices.Contains(gateways, meshGateway)
}

// IsAuthority reports whether a header name is one of the two for a request's host.
func IsAuthority(header string) bool {
	return strings.EqualFold(header, "host") || strings.EqualFold(header, ":authority")
}

// ParseRange reads a CIDR range, or an IP address as the range that holds only itself.
func ParseRange(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err == nil
}

// RetryConditions splits a retry policy's retryOn.
func RetryConditions(retryOn string) []string {
	return strings.FieldsFunc(retryOn, func(r rune) bool { return r == ',' || r == ' ' })
}
