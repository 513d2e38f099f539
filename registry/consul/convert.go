package consul

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert"
)

// The keys of an instance's metadata that describe its service.
const (
	metaProtocol = "protocol"
	metaPort     = "service-port"
)

// maxPorts is needed because each port reaches every instance, and a scheduler may give each its own.
const maxPorts = 8

// Underscores are common in Consul, and its DNS answers for them.
var serviceName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]{0,62}(\.[a-z0-9_][a-z0-9_-]{0,62})*$`)

func isServiceName(name string) bool { return serviceName.MatchString(name) }

// convertService returns nothing for a service that is no destination of this mesh.
func convertService(name, hostname string, entries []*api.ServiceEntry) (registry.Value, []registry.Problem) {
	const longestHostname = 253
	var report convert.Report
	if !isServiceName(name) || len(hostname) > longestHostname {
		report.Invalid("Name", name, "cannot be part of a hostname", "register it under a name of up to 63 letters, digits, '-' and '_'")
		return nil, report
	}
	var instances []instance
	for _, entry := range slices.SortedFunc(slices.Values(entries), byNodeAndID) {
		if in, usable := convertInstance(entry, &report); usable {
			instances = append(instances, in)
		}
	}
	if len(instances) == 0 {
		return nil, report
	}
	protocol := commonProtocol(instances, &report)
	if protocol == convert.ProtocolUDP {
		return nil, report
	}
	service := &registry.Service{
		Class: registry.ClassOther, Hostnames: []string{hostname}, External: true, ExportTo: registry.ExportTo{"*"},
	}
	for _, number := range servicePorts(instances, &report) {
		portName := fmt.Sprintf("%s-%d", strings.ToLower(string(protocol)), number)
		service.Ports = append(service.Ports, registry.Port{Name: portName, Number: number, Protocol: protocol})
	}
	for _, in := range distinct(instances) {
		if _, isIP := convert.ParseIP(in.Address); !isIP {
			service.Resolution = registry.ResolveDNS
		}
		for _, port := range service.Ports {
			if port.Number != in.port {
				in.Ports = append(in.Ports, registry.NamedPort{Name: port.Name, Number: in.port})
			}
		}
		service.Endpoints = append(service.Endpoints, in.Endpoint)
	}
	return service, report
}

func byNodeAndID(a, b *api.ServiceEntry) int {
	return cmp.Or(cmp.Compare(a.Node.Node, b.Node.Node), cmp.Compare(a.Service.ID, b.Service.ID))
}

// distinct keeps the healthiest registration of each address and port.
func distinct(instances []instance) []instance {
	byPlace := func(a, b instance) int { return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.port, b.port)) }
	slices.SortStableFunc(instances, func(a, b instance) int { return cmp.Or(byPlace(a, b), cmp.Compare(a.Health, b.Health)) })
	return slices.CompactFunc(instances, func(a, b instance) bool { return byPlace(a, b) == 0 })
}

// commonProtocol falls back on TCP, which carries anything and is Consul's default too.
func commonProtocol(instances []instance, report *convert.Report) registry.Protocol {
	var stated []string
	for _, in := range instances {
		if in.protocol != "" && !slices.Contains(stated, string(in.protocol)) {
			stated = append(stated, string(in.protocol))
		}
	}
	if len(stated) == 1 {
		return registry.Protocol(stated[0])
	}
	if len(stated) > 1 {
		report.Warn("Meta."+metaProtocol, strings.Join(stated, ", "), "the instances disagree, so the service is served as TCP",
			"give them all the same protocol")
	}
	return registry.ProtocolTCP
}

// servicePorts returns the ports that clients call: those in the metadata, else the instances' own.
func servicePorts(instances []instance, report *convert.Report) []uint16 {
	own, stated := map[uint16]bool{}, map[uint16]bool{}
	for _, in := range instances {
		if own[in.port] = true; in.servicePort != 0 {
			stated[in.servicePort] = true
		}
	}
	if len(stated) == 0 {
		stated = own
	}
	ports := slices.Sorted(maps.Keys(stated))
	if len(ports) > maxPorts {
		report.Warn("Port", "", "the instances have more ports than the limit of "+strconv.Itoa(maxPorts)+", so clients can call only the lowest",
			"name one port for clients in the metadata key "+metaPort)
	}
	return ports[:min(len(ports), maxPorts)]
}
