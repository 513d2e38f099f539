package consul

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert"
)

// The keys of an instance's metadata that describe its default port.
const (
	metaProtocol = "protocol"
	metaPort     = "service-port"
)

// metaKey returns the form of such a key for any port, such as "protocol-admin".
func metaKey(key, port string) string {
	if port == defaultPort {
		return key
	}
	return key + "-" + port
}

// maxNumbers bounds the numbers by which clients call one port. A scheduler may give each instance its own.
const maxNumbers = 8

// A servicePort is a number that clients call, and the name in Consul of the port that it leads to.
type servicePort struct {
	registry.Port
	consulName string
}

// servicePorts returns those of the default port first, and then those of the others by name.
func servicePorts(instances []instance, report *convert.Report) []servicePort {
	byName := map[string][]instancePort{}
	for _, in := range instances {
		for name, port := range in.ports {
			byName[name] = append(byName[name], port)
		}
	}
	var ports []servicePort
	taken := map[uint16]bool{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		protocol := commonProtocol(name, byName[name], report)
		if protocol == convert.ProtocolUDP {
			continue
		}
		for _, number := range calledNumbers(name, byName[name], report) {
			if taken[number] {
				report.Warn("Ports."+name, strconv.Itoa(int(number)), "another port of the service has this number, so calls to it go there",
					"name another for clients in the metadata key "+metaKey(metaPort, name))
				continue
			}
			taken[number] = true
			port := registry.Port{Name: fmt.Sprintf("%s-%d", strings.ToLower(string(protocol)), number), Number: number, Protocol: protocol}
			if name != defaultPort {
				port.TargetName = port.Name // so that it reaches only the instances that have it
			}
			ports = append(ports, servicePort{port, name})
		}
	}
	return ports
}

// commonProtocol falls back on TCP, which carries anything and is Consul's default too.
func commonProtocol(name string, ports []instancePort, report *convert.Report) registry.Protocol {
	var stated []string
	for _, port := range ports {
		if port.protocol != "" && !slices.Contains(stated, string(port.protocol)) {
			stated = append(stated, string(port.protocol))
		}
	}
	if len(stated) == 1 {
		return registry.Protocol(stated[0])
	}
	if len(stated) > 1 {
		report.Warn("Meta."+metaKey(metaProtocol, name), strings.Join(stated, ", "), "the instances disagree, so the service is served as TCP",
			"give them all the same protocol")
	}
	return registry.ProtocolTCP
}

// calledNumbers returns the numbers by which clients call a port: those in the metadata, else the instances' own.
func calledNumbers(name string, ports []instancePort, report *convert.Report) []uint16 {
	own, stated := map[uint16]bool{}, map[uint16]bool{}
	for _, port := range ports {
		own[port.number] = true
		if port.servicePort != 0 {
			stated[port.servicePort] = true
		}
	}
	if len(stated) == 0 {
		stated = own
	}
	numbers := slices.Sorted(maps.Keys(stated))
	if len(numbers) > maxNumbers {
		field := "Port"
		if name != defaultPort {
			field = "Ports." + name
		}
		report.Warn(field, "", "the instances have more ports than the limit of "+strconv.Itoa(maxNumbers)+", so clients can call only the lowest",
			"name one port for clients in the metadata key "+metaKey(metaPort, name))
	}
	return numbers[:min(len(numbers), maxNumbers)]
}
