package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/proxysettings"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/registry/files"
)

// A peer is a workload with its proxy. The node has no kind if there is none.
type peer struct {
	*aggregate.Workload
	node proxy.Node
}

// A directory finds the workloads of one state, and the proxies that are connected for them.
type directory struct {
	reader
	connected   map[string]proxy.Node // by "pod.namespace"
	connectedAt map[netip.Addr]proxy.Node
	byAddress   map[netip.Addr]*aggregate.Workload // nil until it is needed
	gatewayPods *gatewayPods                       // nil until it is needed
	dialled     string                             // the hostname that the caller asks for
}

func (l Local) directoryOf(r reader) *directory {
	d := &directory{reader: r, connected: map[string]proxy.Node{}, connectedAt: map[netip.Addr]proxy.Node{}}
	for node := range l.streams {
		if node.Kind != proxy.DNS && node.Kind != proxy.Ztunnel {
			d.connected[proxyName(node)] = node
			for _, address := range node.IPs {
				d.connectedAt[address] = node
			}
		}
	}
	return d
}

// at returns the workload that has an address, or nil.
func (d *directory) at(address netip.Addr) *peer {
	if d.byAddress == nil {
		d.byAddress = map[netip.Addr]*aggregate.Workload{}
		for _, w := range d.Registry.Workloads(d.ctx).All() {
			for _, own := range addressesOf(w) {
				if held := d.byAddress[own]; !w.HostNetwork && (held == nil || w.Health < held.Health) {
					d.byAddress[own] = w
				}
			}
		}
	}
	if w := d.byAddress[address]; w != nil {
		return d.peerOf(w)
	}
	if node, found := d.connectedAt[address]; found && !address.IsLoopback() {
		return d.peerOf(d.WorkloadOf(d.ctx, &node))
	}
	return nil
}

func addressesOf(w *aggregate.Workload) (addresses []netip.Addr) {
	for _, text := range w.Addresses {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// addressesOrUnassigned returns at least one.
func addressesOrUnassigned(w *aggregate.Workload) []netip.Addr {
	if addresses := addressesOf(w); len(addresses) > 0 {
		return addresses
	}
	return []netip.Addr{served.Unassigned.Addr()}
}

// nodeOf returns a workload's proxy, if that has a stream to this replica.
func (d *directory) nodeOf(w *aggregate.Workload) (node proxy.Node, connected bool) {
	if w.IsPod() {
		node, connected = d.connected[w.Ref.Name+"."+w.Ref.Namespace]
	} else {
		node, connected = d.connectedAt[addressesOrUnassigned(w)[0]]
	}
	return node, connected && node.Namespace == w.Ref.Namespace
}

// peerOf takes a proxy's settings from its stream or, if it has none to this replica, as the injector would give them.
func (d *directory) peerOf(w *aggregate.Workload) *peer {
	node, connected := d.nodeOf(w)
	if !connected {
		node = proxy.Node{
			Kind: d.kindOf(w), Name: w.Ref.Name, Namespace: w.Ref.Namespace, Domain: d.Registry.Domain(), IPs: addressesOrUnassigned(w), Labels: w.Labels,
			Interception: proxy.Redirect, Metrics: true, HBONE: true,
		}
		annotated, _, _ := proxysettings.Parse(w.ProxyAnnotations[capture.ProxyConfigAnnotation]) // the injector refuses a pod for that
		settings := proxyconfig.CatalogOf(d.ctx, d.Store).For(w.Ref.Namespace, w.Labels).With(annotated)
		capturing, err := strconv.ParseBool(settings.Environment[capture.DNSCaptureEnv])
		node.DNSCapture, node.TrustedProxies = capturing || err != nil, settings.TrustedProxies
		if w.IsPod() && w.Ref.Source != files.Name {
			node.Cluster = w.Ref.Source
		}
	}
	node.ServiceAccount, node.Verified = cmp.Or(w.ServiceAccount, node.ServiceAccount, "default"), true
	node.Cluster = cmp.Or(node.Cluster, d.LocalCluster)
	return &peer{w, node}
}

func (d *directory) kindOf(w *aggregate.Workload) proxy.Kind {
	switch kind := proxyOf(w.Workload, w.Labels); {
	case kind != "":
		return kind
	case w.Labels[gatewaystate.NameLabel] != "" && waypoint.OfProxy(d.ctx, d.Store, w) != nil:
		return proxy.Waypoint
	case d.isGateway(w):
		return proxy.Router
	case mtls.Tunnelled(w.Labels):
		return proxy.Sidecar
	}
	return ""
}

func (d *directory) identityOf(p *peer) string {
	return mtls.Identity(d.Config.TrustDomains()[0], p.node.Namespace, p.node.ServiceAccount)
}

// anyPodIn returns a client that has no labels, and the namespace's default account.
func (d *directory) anyPodIn(namespace string, kind proxy.Kind) *peer {
	w := &registry.Workload{Ambient: kind == proxy.Ztunnel, Proxyless: kind == proxy.Proxyless}
	p := d.peerOf(&aggregate.Workload{Ref: registry.Ref{Kind: registry.KindPod, Namespace: namespace}, Workload: w})
	p.node.Kind, p.node.Metrics, p.node.HBONE = kind, kind == proxy.Sidecar, kind == proxy.Sidecar
	return p
}

// suit gives a pod that has no address one of IPv6, if the service that it calls, which may be nil, has only those.
func (p *peer) suit(service *aggregate.Service) {
	if len(p.Addresses) == 0 && service != nil && len(service.Owner.Addresses) > 0 &&
		!slices.ContainsFunc(service.Owner.Addresses, func(p netip.Prefix) bool { return p.Addr().Is4() }) {
		p.node.IPs = []netip.Addr{served.Unassigned6}
	}
}

// caller returns the pod that a source names: of a workload's, the first that is ready.
func (d *directory) caller(from source) (*peer, error) {
	nameOf := func(w *aggregate.Workload) string {
		if slices.Contains(PodKinds, from.kind) {
			return w.Ref.Name
		}
		return w.Owner
	}
	var candidates []*aggregate.Workload
	for _, w := range d.Registry.Workloads(d.ctx).All() {
		candidates = append(candidates, w)
	}
	for _, node := range d.connected { // a proxy need not have a pod
		candidates = append(candidates, d.WorkloadOf(d.ctx, &node))
	}
	byNamespace, others := map[string]*aggregate.Workload{}, map[string]bool{}
	for _, w := range candidates {
		held := byNamespace[w.Ref.Namespace]
		if !from.names(nameOf(w), w.Ref.Namespace) {
			others[nameOf(w)], others[nameOf(w)+"."+w.Ref.Namespace] = true, true
		} else if held == nil || cmp.Or(cmp.Compare(w.Health, held.Health), w.Ref.Compare(held.Ref)) < 0 {
			byNamespace[w.Ref.Namespace] = w
		}
	}
	w, err := only(from, byNamespace, others)
	if err != nil {
		return nil, err
	}
	return d.peerOf(w), nil
}

// only returns the one object that a source names, or says why there is not one.
func only[T any](from source, byNamespace map[string]T, others map[string]bool) (none T, err error) {
	namespaces := slices.Sorted(maps.Keys(byNamespace))
	written := from.kind + "/" + from.name
	switch len(namespaces) {
	case 1:
		return byNamespace[namespaces[0]], nil
	case 0:
		hint := ""
		if near := spelling.Near(from.name, slices.Sorted(maps.Keys(others))); len(near) > 0 && near[0] != "" {
			hint = fmt.Sprintf("; did you mean %s/%s?", from.kind, near[0])
		}
		return none, fmt.Errorf("%w%s", badQuestion("the mesh has no %s", written), hint)
	}
	return none, fmt.Errorf("%w: write one of %s.%s", badQuestion("%s is in several namespaces", written), written, strings.Join(namespaces, ", "+written+"."))
}
