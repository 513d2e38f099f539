package serviceentry

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	istiometa "istio.io/api/meta/v1alpha1"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert"
)

const (
	unixPrefix             = "unix://"
	healthChecksAnnotation = "proxy.istio.io/health-checks-enabled"
)

func convertWorkloadEntry(object kinds.Object) (registry.Value, []registry.Problem) {
	spec, _ := object.Spec.(*networking.WorkloadEntry)
	status, _ := object.Status.(*istiometa.IstioStatus)
	c := checker{object.Unreadable}
	c.Waypoint(object.Meta.Labels)
	endpoint := c.endpoint("spec", spec, object.Meta.Labels)
	if endpoint.Address == "" {
		return nil, c.Report
	}
	passing := slices.ContainsFunc(status.GetConditions(), func(condition *istiometa.IstioCondition) bool {
		return condition.GetType() == "Healthy" && condition.GetStatus() == "True"
	})
	if object.Meta.Annotations[healthChecksAnnotation] == "true" && !passing {
		endpoint.Health = registry.Unhealthy
	}
	return c.Result(&registry.Workload{
		UID:            string(object.Meta.UID),
		Addresses:      []string{endpoint.Address},
		Ports:          endpoint.Ports,
		Health:         endpoint.Health,
		Weight:         endpoint.Weight,
		Labels:         endpoint.Labels,
		ServiceAccount: endpoint.ServiceAccount,
		Locality:       endpoint.Locality,
		Network:        endpoint.Network,
	})
}

// endpoints converts those that a ServiceEntry declares in place.
func (c *checker) endpoints(spec *networking.ServiceEntry) []registry.Endpoint {
	const list = "spec.endpoints"
	declared, resolution := spec.GetEndpoints(), spec.GetResolution()
	switch {
	case len(declared) > 0 && (resolution == networking.ServiceEntry_NONE || isDynamic(spec)):
		c.Invalid(list, "", "resolution "+resolution.String()+" takes no endpoints", "set resolution to STATIC or DNS, or remove them")
	case len(declared) > 1 && resolution == networking.ServiceEntry_DNS_ROUND_ROBIN:
		c.Invalid(list, "", "resolution DNS_ROUND_ROBIN takes one endpoint at most", "use resolution DNS for several")
	}
	c.atMost(list, len(declared), maxEndpoints, "endpoints")

	var endpoints []registry.Endpoint
	for i, in := range declared {
		field := convert.Item(list, i)
		endpoint := c.endpoint(field, in, nil)
		c.checkFit(field, endpoint, spec)
		if endpoint.Address != "" {
			endpoints = append(endpoints, endpoint)
		} else if in.GetAddress() == "" && in.GetNetwork() != "" && resolvesNames(spec) {
			c.Invalid(field+".address", "", "there is no name to look up", "give a DNS name or an IP address")
		}
	}
	return endpoints
}

// checkFit checks an endpoint against the rest of its ServiceEntry.
func (c *checker) checkFit(field string, endpoint registry.Endpoint, spec *networking.ServiceEntry) {
	_, isIP := convert.ParseIP(endpoint.Address)
	switch isUnix := strings.HasPrefix(endpoint.Address, unixPrefix); {
	case isUnix && resolvesNames(spec):
		c.Invalid(field+".address", endpoint.Address, "a Unix socket cannot be looked up in DNS", "use resolution STATIC")
	case isUnix && len(spec.GetPorts()) != 1:
		c.Invalid(field+".address", endpoint.Address, "a Unix socket serves exactly one port", "write one entry for each port")
	case !isUnix && !isIP && endpoint.Address != "" && spec.GetResolution() == networking.ServiceEntry_STATIC:
		c.Invalid(field+".address", endpoint.Address, "resolution STATIC needs an IP address", "use resolution DNS for a name")
	}
	if len(spec.GetPorts()) > maxItems {
		return // the entry is refused already, and each search would be long
	}
	for _, port := range endpoint.Ports {
		if !slices.ContainsFunc(spec.GetPorts(), func(p *networking.ServicePort) bool { return p.GetName() == port.Name }) {
			c.Invalid(field+".ports", port.Name, "the entry has no port of this name", "use a name from spec.ports")
		}
	}
}

// endpoint converts what a WorkloadEntry and a ServiceEntry's endpoint have in common, with overlay
// on top of its labels. The address is empty if there is none to use.
func (c *checker) endpoint(field string, in *networking.WorkloadEntry, overlay map[string]string) registry.Endpoint {
	c.atMost(field+".labels", len(in.GetLabels()), maxItems, "labels")
	c.atMost(field+".ports", len(in.GetPorts()), maxEndpointPorts, "ports")
	c.atMost(field+".locality", len(in.GetLocality()), maxPlaceLength, "characters")
	c.atMost(field+".network", len(in.GetNetwork()), maxPlaceLength, "characters")
	c.atMost(field+".serviceAccount", len(in.GetServiceAccount()), maxAccountLength, "characters")

	labels := registry.Labels{}
	if in.GetServiceAccount() != "" {
		labels[capture.TLSModeLabel] = capture.TLSModeIstio // an account implies a sidecar, unless a label says otherwise
	}
	maps.Copy(labels, c.Labels(field+".labels", in.GetLabels()))
	maps.Copy(labels, overlay)
	if len(labels) == 0 {
		labels = nil
	}
	endpoint := registry.Endpoint{
		Address:        c.address(field, in),
		Weight:         in.GetWeight(),
		Labels:         labels,
		ServiceAccount: in.GetServiceAccount(),
		Locality:       cmp.Or(registry.ParseLocality(in.GetLocality()), labels.Locality()),
		Network:        cmp.Or(in.GetNetwork(), labels[convert.NetworkLabel]),
	}
	for _, name := range slices.Sorted(maps.Keys(in.GetPorts())) {
		c.portName(field+".ports", name)
		endpoint.Ports = append(endpoint.Ports, registry.NamedPort{Name: name, Number: c.Port(field+".ports."+name, int64(in.GetPorts()[name]))})
	}
	return endpoint
}

func (c *checker) address(parent string, in *networking.WorkloadEntry) string {
	field, text := parent+".address", in.GetAddress()
	if ip, isIP := convert.ParseIP(text); isIP {
		return ip.String()
	}
	if path, isUnix := strings.CutPrefix(text, unixPrefix); isUnix {
		if len(path) < 2 || !strings.ContainsAny(path[:1], "/@") || strings.HasSuffix(path, "/") {
			c.Invalid(field, text, "not a Unix socket", "write unix:///path/to/socket, or unix://@name for an abstract one")
		}
		if strings.ContainsFunc(path, unicode.IsControl) {
			c.Invalid(field, text, "has a control character", "remove it")
		}
		c.atMost(field, len(path), maxUnixPathLength, "characters in its path")
		if len(in.GetPorts()) > 0 {
			c.Invalid(parent+".ports", "", "a Unix socket has no ports", "remove them")
		}
		return text
	}
	switch name := convert.Hostname(text); {
	case isDNSName(name):
		return strings.ToLower(text) // a trailing dot stays: it spares the proxy the search domains
	case text != "":
		c.Invalid(field, text, "neither an IP address nor a DNS name", "write the address alone; its port goes in ports")
	case in.GetNetwork() != "":
		c.Unsupported(field, "", "reaching a workload through its network's gateway is not implemented, so it is left out", "give its address")
	default:
		c.Invalid(field, "", "an endpoint needs an address", "give an IP address or a DNS name")
	}
	return ""
}
