package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

func anyHas(pods []pod, labels registry.Labels) bool {
	return slices.ContainsFunc(pods, func(p pod) bool { return p.Labels.Contains(labels) })
}

// addGateway starts the pod of one of the Gateway API's, with its Service, as the controller would.
func (c *cluster) addGateway(ref registry.Ref, spec *gatewayapi.Gateway) {
	labels := registry.Labels{gatewaystate.NameLabel: gatewaystate.LabelValue(ref.Name)}
	if ref.Source != files.Name {
		return
	}
	name := cmp.Or(spec.Service, gatewaystate.ResourceName(ref.Name, spec.Class, nil))
	w := registry.Workload{Labels: maps.Clone(spec.PodLabels), ServiceAccount: spec.Account, Owner: name}
	maps.Copy(w.Labels, labels)
	w.Labels[gatewaystate.ClassLabel] = gatewaystate.LabelValue(spec.Class)
	if spec.IsWaypoint() {
		w.Labels[capture.TunnelLabel] = capture.TunnelHTTP
	}
	if spec.ProxyConfig != "" {
		w.ProxyAnnotations = registry.Labels{capture.ProxyConfigAnnotation: spec.ProxyConfig}
	}
	for i, p := range c.pods[ref.Namespace] {
		if p.ref.Source != files.Name && p.Labels.Contains(labels) {
			c.update(ref.Namespace, i, w)
		}
	}
	if anyHas(c.pods[ref.Namespace], labels) {
		return
	}
	c.start(registry.Ref{Source: files.Name, Kind: registry.KindPod, Namespace: ref.Namespace, Name: name + "-0"}, w)

	service := &registry.Service{Class: registry.ClassFile, Hostnames: []string{name + "." + ref.Namespace + ".svc." + c.Domain}}
	service.Selector, service.Waypoint = labels, w.Labels.Waypoint(ref.Namespace)
	for _, l := range spec.Listeners {
		if !slices.ContainsFunc(service.Ports, func(p registry.Port) bool { return p.Number == l.Port }) {
			protocol, _ := registry.ParseProtocol(string(l.Protocol))
			service.Ports = append(service.Ports, registry.Port{Name: fmt.Sprint("port-", l.Port), Number: l.Port, Target: l.Port, Protocol: protocol})
		}
	}
	ref = registry.Ref{Source: files.Name, Kind: registry.KindService, Namespace: ref.Namespace, Name: name}
	if c.services[ref] == nil {
		c.services[ref] = service // it is put once it has its endpoint and address
	}
}

// addIstioGateway starts a pod for one that selects none, since those are usually installed apart.
func (c *cluster) addIstioGateway(ref registry.Ref, spec istiogateway.Spec) {
	if ref.Source != files.Name || anyHas(slices.Concat(slices.Collect(maps.Values(c.pods))...), spec.Selector) {
		return
	}
	added := registry.Ref{Source: files.Name, Kind: registry.KindPod, Namespace: c.RootNamespace, Name: ref.Name + "." + ref.Namespace}
	c.start(added, registry.Workload{Labels: spec.Selector, ServiceAccount: "istio-ingressgateway"})
	c.ByPod[added] = Guess{
		fmt.Sprintf("%s has a pod in %s, with service account istio-ingressgateway: the files have none.", ref, c.RootNamespace),
		fmt.Sprintf("the files have no pod of %s, so its namespace, labels and identity are not known", ref),
	}
}
