package convert

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/fairway-mesh/fairway/registry"
)

const (
	exportToAnnotation        = "networking.istio.io/exportTo"
	distributionAnnotation    = "networking.istio.io/traffic-distribution"
	subjectAltNamesAnnotation = "alpha.istio.io/canonical-serviceaccounts"
	serviceAccountsAnnotation = "alpha.istio.io/kubernetes-serviceaccounts"
)

// Service converts a Service whose hostname ends in domain. Nothing that an API server accepts
// makes it invalid, so a mistaken annotation never frees a Service's name for a rival.
func Service(service *corev1.Service, domain string, class registry.Class) (registry.Value, []registry.Problem) {
	var r Report
	spec := &service.Spec
	r.DNSLabel("metadata.name", service.Name)
	r.DNSLabel("metadata.namespace", service.Namespace)
	r.Waypoint(service.Labels)
	for _, label := range []string{"istio.io/persistent-session", "istio.io/persistent-session-header"} {
		if value := service.Labels[label]; value != "" {
			r.Unsupported("metadata.labels."+label, value, "persistent sessions are not implemented, so the label is ignored",
				"use consistentHash in a DestinationRule")
		}
	}
	out := &registry.Service{
		Class:           class,
		Hostnames:       []string{service.Name + "." + service.Namespace + ".svc." + Hostname(domain)},
		Created:         service.CreationTimestamp.UTC(),
		Ports:           r.servicePorts(spec.Ports),
		ExportTo:        r.annotatedExportTo(service.Annotations[exportToAnnotation]),
		SubjectAltNames: splitList(service.Annotations[subjectAltNamesAnnotation]),
		ServiceAccounts: splitList(service.Annotations[serviceAccountsAnnotation]),
		Waypoint:        registry.Labels(service.Labels).Waypoint(service.Namespace),
		ServeUnready:    spec.PublishNotReadyAddresses,
		NodeLocal:       r.nodeLocal(ptr.Deref(spec.InternalTrafficPolicy, "")),
	}
	if spec.TrafficDistribution != nil {
		out.Distribution = r.distribution("spec.trafficDistribution", *spec.TrafficDistribution)
	} else {
		out.Distribution = r.Distribution(service.Annotations)
	}

	switch spec.Type {
	case corev1.ServiceTypeExternalName:
		out.Resolution, out.AliasFor, out.External = registry.ResolveAlias, Hostname(spec.ExternalName), true
		if len(validation.IsDNS1123Subdomain(out.AliasFor)) > 0 {
			r.Invalid("spec.externalName", spec.ExternalName, "not a DNS name", "name the host that this Service stands for")
		}
	case "", corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer:
		out.Selector = r.Labels("spec.selector", spec.Selector)
		if spec.ClusterIP == corev1.ClusterIPNone || slices.Contains(spec.ClusterIPs, corev1.ClusterIPNone) {
			out.Resolution = registry.ResolveNone
			break
		}
		out.Addresses = r.clusterIPs(spec)
		if len(spec.Ports) == 0 {
			r.Invalid("spec.ports", "", "a Service needs a port unless it is headless", "add one")
		}
	default:
		r.Invalid("spec.type", string(spec.Type), "not a Service type", "use ClusterIP, NodePort, LoadBalancer or ExternalName")
	}
	return r.Result(out)
}

func (r *Report) clusterIPs(spec *corev1.ServiceSpec) []netip.Prefix {
	var prefixes []netip.Prefix
	seen := map[netip.Addr]bool{}
	add := func(field, text string) {
		if address := r.IP(field, text); !seen[address] {
			seen[address] = true
			prefixes = append(prefixes, netip.PrefixFrom(address, address.BitLen()))
		}
	}
	if spec.ClusterIP != "" {
		add("spec.clusterIP", spec.ClusterIP)
	}
	for i, text := range spec.ClusterIPs {
		if text != spec.ClusterIP {
			add(Item("spec.clusterIPs", i), text)
		}
	}
	return prefixes
}

func (r *Report) servicePorts(declared []corev1.ServicePort) []registry.Port {
	var ports []registry.Port
	names, numbers := map[string]bool{}, map[uint16]bool{}
	for i := range declared {
		in, field := &declared[i], Item("spec.ports", i)
		switch {
		case in.Name == "" && len(declared) > 1:
			r.Invalid(field+".name", "", "one of several ports has no name", "name every port")
		case names[in.Name]:
			r.Invalid(field+".name", in.Name, "another port has this name", "give each port its own")
		case in.Name != "":
			r.DNSLabel(field+".name", in.Name)
		}
		names[in.Name] = true
		port := registry.Port{Name: in.Name, Number: r.Port(field+".port", int64(in.Port)), Protocol: portProtocol(in)}
		switch target := in.TargetPort; {
		case target.Type == intstr.String && target.StrVal != "":
			port.TargetName = target.StrVal
			if len(validation.IsValidPortName(target.StrVal)) > 0 {
				r.Invalid(field+".targetPort", target.StrVal, "not a port name", "name a container port, or write a number without quotes")
			}
		case target.IntVal != 0:
			port.Target = r.Port(field+".targetPort", int64(target.IntVal))
		default:
			port.Target = port.Number
		}
		if !r.isTCP(field+".protocol", in.Protocol) || port.Protocol == ProtocolUDP {
			continue
		}
		if numbers[port.Number] {
			r.Invalid(field+".port", strconv.Itoa(int(in.Port)), "another TCP port has this number", "give each port its own")
		}
		numbers[port.Number] = true
		r.Plaintext443(field, port)
		ports = append(ports, port)
	}
	return ports
}

func (r *Report) nodeLocal(policy corev1.ServiceInternalTrafficPolicy) bool {
	switch policy {
	case corev1.ServiceInternalTrafficPolicyLocal:
		return true
	case "", corev1.ServiceInternalTrafficPolicyCluster:
	default:
		r.Invalid("spec.internalTrafficPolicy", string(policy), "not a traffic policy", "use Cluster or Local")
	}
	return false
}

// annotatedExportTo keeps a malformed name, which matches nobody: dropping it could leave an empty
// list, and so export the Service to all.
func (r *Report) annotatedExportTo(text string) registry.ExportTo {
	names := splitList(text)
	for _, name := range names {
		if !IsExportTarget(name) {
			r.Warn("metadata.annotations."+exportToAnnotation, name, "names no namespace, so it exports to nobody", ExportTargetRemedy)
		}
	}
	return names
}

// ExportTargetRemedy says what [IsExportTarget] accepts.
const ExportTargetRemedy = `use namespace names, "." for its own, "*" for all or "~" for none`

// IsExportTarget reports whether name may stand in an exportTo list.
func IsExportTarget(name string) bool {
	return name == "*" || name == "." || name == "~" || len(validation.IsDNS1123Label(name)) == 0
}

// Distribution reads Istio's traffic distribution annotation.
func (r *Report) Distribution(annotations map[string]string) registry.Distribution {
	return r.distribution("metadata.annotations."+distributionAnnotation, annotations[distributionAnnotation])
}

func (r *Report) distribution(field, text string) registry.Distribution {
	switch strings.ToLower(text) {
	case "":
	case "preferclose", "prefersamezone":
		return registry.PreferSameZone
	case "prefersamenode":
		return registry.PreferSameNode
	default:
		r.Unsupported(field, text, "an unknown traffic distribution, which is ignored", "use PreferSameZone or PreferSameNode")
	}
	return registry.DistributeUnset
}

// splitList reads a comma-separated set.
func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	slices.Sort(items)
	return slices.Compact(items)
}
