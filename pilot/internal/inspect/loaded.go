package inspect

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// Loaded says how many of the clusters of services a lazy sidecar's Envoy has.
type Loaded struct {
	Clusters int `json:"clusters"`
	Of       int `json:"of"`
}

// loadedBy returns nil and no names for a stream that is not a lazy sidecar's.
func loadedBy(stream xds.StreamStatus) (_ *Loaded, names []string) {
	if !slices.ContainsFunc(stream.Types, func(t xds.TypeStatus) bool { return t.TypeURL == lazy.ClusterType }) {
		return nil, nil
	}
	available := stream.Sent.Get(lazy.ClusterType)
	loaded, names := &Loaded{Of: available.Len()}, stream.Stream.Names(lazy.LoadedType)
	for _, name := range names {
		if _, found := available.Get(name); found {
			loaded.Clusters++
		}
	}
	return loaded, names
}

// A SidecarObject is a Sidecar that imports what a proxy has called.
type SidecarObject struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Spec json.RawMessage `json:"spec"`
}

// sidecarFor returns nil for a workload that has no label to select it by. What else the workload's present
// Sidecar says is kept. If that one has a selector it is replaced, since it would outrank a newer one.
func (l Local) sidecarFor(node proxy.Node, loaded []string) *SidecarObject {
	object, spec := &SidecarObject{APIVersion: "networking.istio.io/v1", Kind: "Sidecar"}, new(networking.Sidecar)
	var hosts []string
	l.Mesh.Read(func(c *incr.Ctx, s *mesh.State) {
		node.Cluster = cmp.Or(node.Cluster, s.LocalCluster)
		client := cluster.Client{Families: node.Families(), Metrics: node.Metrics, HBONE: s.Tunnels.For(c, &node)}
		context := s.Views().ContextOf(c, &node, client)
		hosts = hostsLeadingTo(s.Views().Resolver(c, context.View), loaded)
		proto.Merge(spec, sidecarscope.SpecOf(context.Sidecar))
		object.Metadata.Name, object.Metadata.Namespace = cmp.Or(context.Workload.Owner, node.Name), node.Namespace
		if len(spec.GetWorkloadSelector().GetLabels()) > 0 {
			object.Metadata.Name = context.Sidecar.Name
		} else {
			spec.WorkloadSelector = &networking.WorkloadSelector{Labels: lastingLabels(context.Workload.Labels)}
		}
	})
	if len(spec.GetWorkloadSelector().GetLabels()) == 0 {
		return nil
	}
	if len(spec.GetEgress()) == 0 {
		spec.Egress = []*networking.IstioEgressListener{{}}
	}
	for _, egress := range spec.GetEgress() {
		if egress.GetPort() == nil {
			egress.Hosts = hosts
		}
	}
	object.Spec, _ = protojson.Marshal(spec) // its text has been validated
	return object
}

// hostsLeadingTo returns, as a Sidecar names them, the hosts that a client may have called if it has some clusters.
// Envoy loads nothing for a redirect or a direct response, so the hosts that have one are among them.
func hostsLeadingTo(r view.Resolver, clusters []string) (hosts []string) {
	called := map[string]bool{}
	for _, text := range clusters {
		if name, ok := cluster.ParseName(text); ok {
			called[name.Hostname] = true
		}
	}
	add := func(namespace, hostname string) {
		// One that only the listener of a port imports stays there, or its other ports would be opened.
		if scope := r.View.Scope; !scope.Imports(namespace, hostname) || len(scope.Listeners(namespace, hostname, 0)) > 0 {
			hosts = append(hosts, cmp.Or(namespace, "*")+"/"+hostname)
		}
	}
	for _, candidates := range r.View.Scope.Candidates(r.Ctx, r.Store) {
		for hostname := range candidates.Keys() {
			routing, found := r.RoutingOf(hostname)
			if !found || !leadsTo(r, &routing, called) {
				continue
			}
			if routing.Service != nil {
				add(routing.Service.Owner.Ref.Namespace, hostname)
			}
			if target := routing.Target.Service; target != nil { // that of an alias has to be imported too
				add(target.Owner.Ref.Namespace, target.Hostname)
			}
			if rule := routing.VirtualService; rule != nil {
				add(rule.Namespace, hostname)
			}
		}
	}
	if len(hosts) == 0 {
		return []string{"~/*"}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func leadsTo(r view.Resolver, routing *view.Routing, called map[string]bool) bool {
	answers := func(rule routemodel.HTTPRule) bool { return rule.Action.Forward == nil }
	return routing.Target.Service != nil && called[routing.Target.Service.Hostname] ||
		slices.ContainsFunc(r.RoutedUpstreams(routing).Slice(), func(u view.Upstream) bool { return called[u.Hostname()] }) ||
		routing.Routes != nil && slices.ContainsFunc(routing.Routes.HTTP, answers)
}

// lastingLabels leaves out those that controllers and the mesh add to a pod, many of which its successor will not have.
func lastingLabels(labels registry.Labels) map[string]string {
	lasting := maps.Clone(labels)
	maps.DeleteFunc(lasting, func(key, _ string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return strings.HasSuffix(key, "-hash") || strings.HasSuffix(domain, "istio.io") || slices.Contains([]string{
			"statefulset.kubernetes.io", "apps.kubernetes.io", "batch.kubernetes.io", "topology.kubernetes.io",
			"controller-uid", "job-name", "pod-template-generation",
		}, domain)
	})
	return lasting
}
