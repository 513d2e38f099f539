package consul

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/hashicorp/consul/api"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert"
)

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
	ports := servicePorts(instances, &report)
	if len(ports) == 0 {
		return nil, report
	}
	service := &registry.Service{
		Class: registry.ClassOther, Hostnames: []string{hostname}, External: true, ExportTo: registry.ExportTo{"*"},
	}
	for _, port := range ports {
		service.Ports = append(service.Ports, port.Port)
	}
	for _, in := range distinct(instances) {
		if _, isIP := convert.ParseIP(in.Address); !isIP {
			service.Resolution = registry.ResolveDNS
		}
		for _, port := range ports {
			if own, has := in.ports[port.consulName]; has && (port.TargetName != "" || own.number != port.Number) {
				in.Ports = append(in.Ports, registry.NamedPort{Name: port.Name, Number: own.number})
			}
		}
		service.Endpoints = append(service.Endpoints, in.Endpoint)
	}
	return service, report
}

func byNodeAndID(a, b *api.ServiceEntry) int {
	return cmp.Or(cmp.Compare(a.Node.Node, b.Node.Node), cmp.Compare(a.Service.ID, b.Service.ID))
}

// distinct keeps the healthiest registration of each address and default port.
func distinct(instances []instance) []instance {
	byPlace := func(a, b instance) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.ports[defaultPort].number, b.ports[defaultPort].number))
	}
	slices.SortStableFunc(instances, func(a, b instance) int { return cmp.Or(byPlace(a, b), cmp.Compare(a.Health, b.Health)) })
	return slices.CompactFunc(instances, func(a, b instance) bool { return byPlace(a, b) == 0 })
}
