package convert

import (
	"cmp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/fairway-mesh/fairway/registry"
)

// importedSliceLabel marks a slice of the Multi-Cluster Services API, which backs a ServiceImport.
const importedSliceLabel = "multicluster.kubernetes.io/service-name"

// EndpointSlice converts a slice. One that backs no Service has no value.
func EndpointSlice(slice *discoveryv1.EndpointSlice) (registry.Value, []registry.Problem) {
	var r Report
	if _, imported := slice.Labels[importedSliceLabel]; imported {
		return nil, nil
	}
	out := &registry.EndpointSet{Service: slice.Labels[discoveryv1.LabelServiceName]}
	if out.Service == "" {
		r.Warn("metadata.labels", "", "the slice belongs to no Service", "name one in the label "+discoveryv1.LabelServiceName)
		return nil, r
	}
	switch slice.AddressType {
	case "", discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6:
	case discoveryv1.AddressTypeFQDN:
		r.Unsupported("addressType", "FQDN", "a slice of DNS names is left out", "use a ServiceEntry with resolution DNS")
		return nil, r
	default:
		r.Invalid("addressType", string(slice.AddressType), "not an address type", "use IPv4 or IPv6")
	}

	for i, port := range slice.Ports {
		field := Item("ports", i)
		if !r.isTCP(field+".protocol", ptr.Deref(port.Protocol, "")) {
			continue
		}
		if ptr.Deref(port.Port, 0) == 0 {
			r.Warn(field+".port", "", "a port with no number takes no traffic", "give the number that the endpoints listen on")
			continue
		}
		out.Ports = append(out.Ports, registry.NamedPort{Name: ptr.Deref(port.Name, ""), Number: r.Port(field+".port", int64(*port.Port))})
	}
	slices.SortFunc(out.Ports, func(a, b registry.NamedPort) int { return cmp.Compare(a.Name, b.Name) })

	out.Members = slices.Grow(out.Members, len(slice.Endpoints))
	for i := range slice.Endpoints {
		endpoint := &slice.Endpoints[i]
		member := memberOf(endpoint, slice.Namespace)
		for j, text := range endpoint.Addresses {
			member.Address = r.IP(Item(Item("endpoints", i)+".addresses", j), text).String()
			out.Members = append(out.Members, member)
		}
	}
	// Kubernetes' controller reorders a slice at will.
	slices.SortFunc(out.Members, func(a, b registry.Member) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Health, b.Health), cmp.Compare(a.Pod, b.Pod))
	})
	return r.Result(out)
}

func memberOf(endpoint *discoveryv1.Endpoint, namespace string) registry.Member {
	member := registry.Member{
		Health:   healthOf(endpoint.Conditions),
		Hostname: ptr.Deref(endpoint.Hostname, ""),
		Node:     ptr.Deref(endpoint.NodeName, ""),
	}
	// A pod of another namespace lends nothing, least of all its identity.
	if ref := endpoint.TargetRef; ref != nil && ref.Kind == registry.KindPod && cmp.Or(ref.Namespace, namespace) == namespace {
		member.Pod = ref.Name
	}
	return member
}

func healthOf(conditions discoveryv1.EndpointConditions) registry.Health {
	switch {
	case ptr.Deref(conditions.Ready, true):
		return registry.Healthy
	case !ptr.Deref(conditions.Terminating, false):
		return registry.Unhealthy
	case ptr.Deref(conditions.Serving, true):
		return registry.Draining
	}
	return registry.Terminating
}
