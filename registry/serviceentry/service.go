package serviceentry

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert"
)

func convertServiceEntry(object kinds.Object) (registry.Value, []registry.Problem) {
	spec, _ := object.Spec.(*networking.ServiceEntry)
	status, _ := object.Status.(*networking.ServiceEntryStatus)
	c := checker{object.Unreadable}
	c.Waypoint(object.Meta.Labels)
	resolution, supported := c.resolution(spec.GetResolution())
	service := &registry.Service{
		Class:           registry.ClassEntry,
		Hostnames:       c.hosts(spec),
		Created:         object.Meta.CreationTimestamp.UTC(),
		Addresses:       c.addresses(spec),
		Allocated:       allocations(AutomaticHosts(object.Meta.Labels, spec), status),
		Ports:           c.ports(spec),
		Resolution:      resolution,
		External:        spec.GetLocation() != networking.ServiceEntry_MESH_INTERNAL,
		ExportTo:        c.exportTo(spec.GetExportTo(), object.Meta.Namespace),
		Endpoints:       c.endpoints(spec),
		Selector:        c.selector(spec),
		Absolute:        absoluteHosts(spec),
		SubjectAltNames: c.subjectAltNames(spec.GetSubjectAltNames()),
		Waypoint:        registry.Labels(object.Meta.Labels).Waypoint(object.Meta.Namespace),
		Distribution:    c.Distribution(object.Meta.Annotations),
	}
	if !supported || len(service.Hostnames) == 0 {
		return nil, c.Report
	}
	return c.Result(service)
}

func (c *checker) resolution(declared networking.ServiceEntry_Resolution) (_ registry.Resolution, supported bool) {
	switch declared {
	case networking.ServiceEntry_NONE:
		return registry.ResolveNone, true
	case networking.ServiceEntry_STATIC:
		return registry.ResolveStatic, true
	case networking.ServiceEntry_DNS:
		return registry.ResolveDNS, true
	case networking.ServiceEntry_DNS_ROUND_ROBIN:
		return registry.ResolveDNSRoundRobin, true
	case networking.ServiceEntry_DYNAMIC_DNS:
		c.Unsupported("spec.resolution", declared.String(), "not implemented, so the entry is left out",
			"use NONE for wildcard hosts, or DNS for exact ones")
	default:
		c.Invalid("spec.resolution", declared.String(), "not a resolution", "use NONE, STATIC, DNS or DNS_ROUND_ROBIN")
	}
	return 0, false
}

func resolvesNames(spec *networking.ServiceEntry) bool {
	return spec.GetResolution() == networking.ServiceEntry_DNS || spec.GetResolution() == networking.ServiceEntry_DNS_ROUND_ROBIN
}

func isDynamic(spec *networking.ServiceEntry) bool {
	return spec.GetResolution() == networking.ServiceEntry_DYNAMIC_DNS
}

func (c *checker) hosts(spec *networking.ServiceEntry) []string {
	if len(spec.GetHosts()) == 0 {
		c.Invalid("spec.hosts", "", "an entry needs a host", "add one")
	}
	c.atMost("spec.hosts", len(spec.GetHosts()), maxItems, "hosts")
	var hosts []string
	for i, text := range spec.GetHosts() {
		field, host := convert.Item("spec.hosts", i), convert.Hostname(text)
		switch {
		case host == "*":
			c.Invalid(field, text, "a bare wildcard would claim every name", "use one under a domain, such as *.example.com")
		case hostmatch.IsWildcard(host) && !strings.HasPrefix(host, "*.") && isDNSName("x"+host[1:]):
			c.Unsupported(field, text, "a wildcard for part of a label is not implemented, so this host is left out",
				"begin the host with *. or list the names")
		case !isDNSName(strings.TrimPrefix(host, "*.")):
			c.Invalid(field, text, "not a hostname", "write a DNS name without scheme or port; IP addresses go in spec.addresses")
		case hostmatch.IsWildcard(host) && resolvesNames(spec) && len(spec.GetEndpoints()) == 0:
			c.Invalid(field, text, "a wildcard cannot be looked up in DNS", "add endpoints, or use resolution NONE")
		case !hostmatch.IsWildcard(host) && isDynamic(spec):
			c.Invalid(field, text, "DYNAMIC_DNS takes only wildcard hosts", "use resolution DNS")
		default:
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// absoluteHosts returns those that are looked up in DNS, and written with a final dot.
func absoluteHosts(spec *networking.ServiceEntry) (hosts []string) {
	for _, text := range spec.GetHosts() {
		if resolvesNames(spec) && strings.HasSuffix(text, ".") {
			hosts = append(hosts, convert.Hostname(text))
		}
	}
	return hosts
}

func (c *checker) addresses(spec *networking.ServiceEntry) []netip.Prefix {
	c.atMost("spec.addresses", len(spec.GetAddresses()), maxItems, "addresses")
	var prefixes []netip.Prefix
	seen := map[netip.Prefix]bool{}
	for i, text := range spec.GetAddresses() {
		field := convert.Item("spec.addresses", i)
		prefix, err := netip.ParsePrefix(text)
		switch {
		case isDynamic(spec):
			c.Invalid(field, text, "DYNAMIC_DNS takes no addresses", "remove them")
		case !strings.Contains(text, "/"):
			address := c.IP(field, text)
			prefix = netip.PrefixFrom(address, address.BitLen())
		case err != nil:
			c.Invalid(field, text, "not an address range", "write one such as 10.0.0.0/24")
		case resolvesNames(spec):
			c.Invalid(field, text, "a range needs resolution NONE or STATIC", "list single addresses, or change the resolution")
		}
		if prefix = prefix.Masked(); !seen[prefix] {
			seen[prefix] = true
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

func (c *checker) ports(spec *networking.ServiceEntry) []registry.Port {
	c.atMost("spec.ports", len(spec.GetPorts()), maxItems, "ports")
	var ports []registry.Port
	names, numbers := map[string]bool{}, map[uint32]bool{}
	for i, in := range spec.GetPorts() {
		field := convert.Item("spec.ports", i)
		c.portName(field+".name", in.GetName())
		if names[in.GetName()] {
			c.Invalid(field+".name", in.GetName(), "another port has this name", "give each port its own")
		}
		if numbers[in.GetNumber()] {
			c.Invalid(field+".number", strconv.Itoa(int(in.GetNumber())), "another port has this number", "give each port its own")
		}
		names[in.GetName()], numbers[in.GetNumber()] = true, true

		port := registry.Port{
			Name:     in.GetName(),
			Number:   c.Port(field+".number", int64(in.GetNumber())),
			Protocol: c.protocol(field+".protocol", in.GetProtocol(), spec),
		}
		if in.GetTargetPort() != 0 {
			port.Target = c.Port(field+".targetPort", int64(in.GetTargetPort()))
		}
		c.Plaintext443(field, port)
		if port.Protocol != convert.ProtocolUDP {
			ports = append(ports, port)
		}
	}
	return ports
}

func (c *checker) protocol(field, name string, spec *networking.ServiceEntry) registry.Protocol {
	protocol, known := convert.ParseProtocol(name)
	carriesHost := protocol.IsHTTP() || protocol == registry.ProtocolTLS
	switch {
	case !known && name != "":
		c.Invalid(field, name, "not a protocol", "use HTTP, HTTP2, GRPC, HTTPS, TLS or TCP, or none to have it detected")
	case !carriesHost && isDynamic(spec):
		c.Invalid(field, name, "DYNAMIC_DNS needs a protocol that names the host", "use HTTP, HTTP2, GRPC or TLS")
	case !carriesHost && len(spec.GetHosts()) > 1 && spec.GetResolution() != networking.ServiceEntry_NONE:
		c.Invalid(field, name, "only HTTP and TLS can tell the entry's hosts apart", "write one entry for each host")
	case protocol == convert.ProtocolUDP:
		c.Unsupported(field, name, "the mesh does not carry UDP, so this port is left out", "remove the port; UDP bypasses the proxy")
	}
	return protocol
}

func (c *checker) exportTo(declared []string, namespace string) registry.ExportTo {
	seen := map[string]bool{}
	for i, name := range declared {
		field, meant := convert.Item("spec.exportTo", i), name
		if name == "." {
			meant = namespace
		}
		switch {
		case !convert.IsExportTarget(name):
			c.Invalid(field, name, "not a namespace", convert.ExportTargetRemedy)
		case seen[meant]:
			c.Invalid(field, name, "is in the list twice", "remove one")
		case (name == "*" || name == "~") && len(declared) > 1:
			c.Invalid(field, name, "cannot stand beside other names", "keep it alone, or list the namespaces")
		}
		seen[meant] = true
	}
	return slices.Sorted(slices.Values(declared))
}

func (c *checker) selector(spec *networking.ServiceEntry) registry.Labels {
	const field = "spec.workloadSelector"
	if spec.GetWorkloadSelector() == nil {
		return nil
	}
	labels := spec.GetWorkloadSelector().GetLabels()
	switch {
	case len(spec.GetEndpoints()) > 0:
		c.Invalid(field, "", "an entry cannot have both a selector and endpoints", "remove one of them")
	case len(labels) == 0:
		c.Warn(field, "", "a selector with no labels picks no workload", "add the workloads' labels")
	}
	c.atMost(field+".labels", len(labels), maxItems, "labels")
	return c.Labels(field+".labels", labels)
}

func (c *checker) subjectAltNames(declared []string) []string {
	if i := slices.Index(declared, ""); i >= 0 {
		c.Invalid(convert.Item("spec.subjectAltNames", i), "", "an empty name", "remove it")
	}
	return slices.Compact(slices.Sorted(slices.Values(declared)))
}
