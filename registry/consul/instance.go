package consul

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert"
)

// An instance is an endpoint, and what it says about its service.
type instance struct {
	registry.Endpoint
	ports map[string]instancePort // by name, and its only or default port under defaultPort
}

const defaultPort = ""

// An instancePort is one port that an instance listens on.
type instancePort struct {
	number      uint16
	servicePort uint16            // zero if it states none
	protocol    registry.Protocol // empty if it states none
}

func convertInstance(entry *api.ServiceEntry, report *convert.Report) (in instance, usable bool) {
	service := entry.Service
	if service.Kind == api.ServiceKindConnectProxy {
		return in, false // it accepts only the certificates of Consul's own mesh
	}
	field := func(name string) string { return fmt.Sprintf("instances[%s/%s].%s", entry.Node.Node, service.ID, name) }

	address := cmp.Or(service.Address, entry.Node.Address)
	if in.Address, usable = canonicalAddress(address); !usable {
		report.Warn(field("Address"), address, "not an address to connect to, so the instance is left out",
			"register it with an IP address or a DNS name, without a port")
		return in, false
	}
	in.ports = map[string]instancePort{}
	for _, port := range portsOf(service) {
		switch {
		case port.Port >= 1 && port.Port <= math.MaxUint16:
			in.ports[port.Name] = convertPort(port, service.Meta, field, report)
		case port.Name == defaultPort:
			report.Warn(field("Port"), strconv.Itoa(port.Port), "not a port number, so the instance is left out", "register it with its port")
			return in, false
		default:
			report.Warn(field("Ports."+port.Name), strconv.Itoa(port.Port), "not a port number, so the port is left out", "use a number from 1 to 65535")
		}
	}
	in.Health, in.Weight = healthOf(entry)
	in.Labels = labelsOf(service)
	in.Locality = in.Labels.Locality()
	if place := cmp.Or(service.Locality, entry.Node.Locality); place != nil && in.Locality == (registry.Locality{}) {
		in.Locality = registry.Locality{Region: place.Region, Zone: place.Zone}
	}
	return in, true
}

// portsOf returns the default port, under the name defaultPort, and then any other named ports.
func portsOf(service *api.AgentService) []api.ServicePort {
	ports := []api.ServicePort{{Name: defaultPort, Port: service.Port}}
	for _, port := range service.Ports {
		if port.Default {
			ports[0].Port = port.Port
		} else if port.Name != defaultPort {
			ports = append(ports, port)
		}
	}
	return ports
}

func convertPort(port api.ServicePort, meta map[string]string, field func(string) string, report *convert.Report) instancePort {
	converted := instancePort{number: uint16(port.Port)} // the caller checked the range
	portKey, protocolKey := metaKey(metaPort, port.Name), metaKey(metaProtocol, port.Name)
	if text, stated := meta[portKey]; stated {
		if number, err := strconv.ParseUint(text, 10, 16); err == nil && number > 0 {
			converted.servicePort = uint16(number)
		} else {
			report.Warn(field("Meta."+portKey), text, "not a port number, so it is ignored", "use a number from 1 to 65535")
		}
	}
	if text, stated := meta[protocolKey]; stated {
		var known bool
		if converted.protocol, known = convert.ParseProtocol(text); !known {
			report.Warn(field("Meta."+protocolKey), text, "not a protocol, so it is ignored", "use http, http2, grpc, grpc-web, tls or tcp")
		}
	}
	return converted
}

func canonicalAddress(text string) (address string, usable bool) {
	if ip, ok := convert.ParseIP(strings.Trim(text, "[]")); ok {
		return ip.String(), !ip.IsUnspecified()
	}
	name := convert.Hostname(text)
	return name, len(validation.IsDNS1123Subdomain(name)) == 0 && strings.Trim(name, "0123456789.") != ""
}

// healthOf follows Consul's DNS: a warning lowers the weight, and only a weight of zero or a critical
// check, of the instance or of its node, takes it out. Maintenance is such a check.
func healthOf(entry *api.ServiceEntry) (registry.Health, uint32) {
	weights := entry.Service.Weights
	if weights.Passing == 0 { // from an agent that knows no weights
		weights = api.AgentWeights{Passing: 1, Warning: 1}
	}
	switch status := entry.Checks.AggregatedStatus(); {
	case status == api.HealthPassing:
		return registry.Healthy, weight(weights.Passing)
	case status == api.HealthWarning && weights.Warning > 0:
		return registry.Healthy, weight(weights.Warning)
	}
	return registry.Unhealthy, weight(weights.Passing)
}

func weight(n int) uint32 { return uint32(min(max(n, 1), math.MaxUint16)) }

// labelsOf skips what no selector could name, such as the routing rules that other tools keep in tags.
func labelsOf(service *api.AgentService) registry.Labels {
	labels := registry.Labels{}
	set := func(key, value string) {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0 {
			labels[key] = value
		}
	}
	for _, tag := range service.Tags {
		if i := strings.IndexAny(tag, "=|"); i >= 0 {
			set(tag[:i], tag[i+1:])
		} else {
			set(tag, "true")
		}
	}
	for key, value := range service.Meta {
		set(key, value)
	}
	if len(labels) == 0 {
		return nil
	}
	return labels
}
