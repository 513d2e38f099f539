package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/registry"
)

// Node metadata keys. Those that do not name Fairway are Istio's.
const (
	keyNamespace      = "NAMESPACE"
	keyServiceAccount = "SERVICE_ACCOUNT"
	keyCluster        = "CLUSTER_ID"
	keyNetwork        = "NETWORK"
	keyNodeName       = "NODE_NAME"
	keyIPs            = "INSTANCE_IPS"
	keyLabels         = "LABELS"
	keyInterception   = "INTERCEPTION_MODE"
	keyGenerator      = "GENERATOR"
	keyDNSCapture     = "DNS_CAPTURE"
	keyIdleTimeout    = "IDLE_TIMEOUT"
	keyHTTP10         = "HTTP10"
	keyProxyConfig    = "PROXY_CONFIG"
	keyNoSDS          = "FAIRWAY_NO_SDS"
	keyHBONE          = "FAIRWAY_HBONE"
	keyMetrics        = "FAIRWAY_METRICS"
	keyLazy           = "FAIRWAY_LAZY"
)

const (
	idFormat = "sidecar~<ip>~<pod>.<namespace>~<namespace>.svc.<domain>"
	maxIDLen = 1024
	maxIPs   = 16
)

type metadata map[string]*structpb.Value

func (m metadata) text(key string) string { return m[key].GetStringValue() }

func (m metadata) flag(key string) bool {
	set, _ := strconv.ParseBool(cmp.Or(m.text(key), "false"))
	return set || m[key].GetBoolValue()
}

// The path of numTrustedProxies within PROXY_CONFIG.
const keyTopology, keyTrustedProxies = "gatewayTopology", "numTrustedProxies"

func (m metadata) object(key string) metadata { return m[key].GetStructValue().GetFields() }

func (m metadata) value() *structpb.Value {
	return structpb.NewStructValue(&structpb.Struct{Fields: m})
}

func (m metadata) trustedProxies() *uint32 {
	count := m.object(keyProxyConfig).object(keyTopology)[keyTrustedProxies]
	if count == nil {
		return nil
	}
	return new(uint32(min(max(count.GetNumberValue(), 0), math.MaxUint32)))
}

// Parse reads the node that a client sent.
func Parse(node *corev3.Node) (Node, error) {
	if len(node.GetId()) > maxIDLen {
		return Node{}, fmt.Errorf("node id is longer than the limit of %d bytes", maxIDLen)
	}
	n, err := parse(strings.Split(node.GetId(), "~"), node.GetMetadata().GetFields())
	if err != nil {
		return Node{}, fmt.Errorf("node %q: %w", node.GetId(), err)
	}
	at := node.GetLocality()
	n.readTracing(node)
	n.Locality = registry.Locality{Region: at.GetRegion(), Zone: at.GetZone(), Subzone: at.GetSubZone()}
	return n, nil
}

func parse(id []string, meta metadata) (Node, error) {
	if len(id) != 4 {
		return Node{}, errors.New("the id must have the form " + idFormat)
	}
	idNamespace, _, _ := strings.Cut(id[3], ".")
	_, domain, _ := strings.Cut(id[3], ".svc.")
	n := Node{
		Namespace:      cmp.Or(meta.text(keyNamespace), idNamespace),
		Domain:         domain,
		ServiceAccount: meta.text(keyServiceAccount),
		Cluster:        meta.text(keyCluster),
		Network:        meta.text(keyNetwork),
		NodeName:       meta.text(keyNodeName),
		Interception:   cmp.Or(Interception(meta.text(keyInterception)), Redirect),
		DNSCapture:     meta.flag(keyDNSCapture),
		NoSDS:          meta.flag(keyNoSDS),
		HBONE:          meta.flag(keyHBONE) && !meta.flag(keyNoSDS),
		Metrics:        meta.flag(keyMetrics),
	}
	n.TrustedProxies = meta.trustedProxies()
	n.Name = strings.TrimSuffix(id[2], "."+n.Namespace)
	for key, value := range meta[keyLabels].GetStructValue().GetFields() {
		if n.Labels == nil {
			n.Labels = registry.Labels{}
		}
		n.Labels[key] = value.GetStringValue()
	}
	switch {
	case n.Namespace == "":
		return Node{}, errors.New("no namespace: the id must have the form " + idFormat)
	case idNamespace != "" && idNamespace != n.Namespace:
		return Node{}, fmt.Errorf("the id names namespace %q, but %s is %q", idNamespace, keyNamespace, n.Namespace)
	case n.Interception != Redirect && n.Interception != None:
		return Node{}, fmt.Errorf("%s %q is not supported: use %s or %s", keyInterception, n.Interception, Redirect, None)
	}
	n.Connections.HTTP10 = meta.flag(keyHTTP10)
	if err := n.Connections.SetIdleTimeout(meta.text(keyIdleTimeout)); err != nil {
		return Node{}, fmt.Errorf("%s: %w", keyIdleTimeout, err)
	}
	var kindErr, ipErr error
	n.Kind, kindErr = parseKind(id[0], meta.text(keyGenerator))
	n.Lazy = n.Kind == Sidecar && meta.flag(keyLazy)
	n.IPs, ipErr = parseIPs(cmp.Or(meta.text(keyIPs), id[1]))
	return n, cmp.Or(kindErr, ipErr)
}

// parseKind takes any other role for a kind, since package generate has the list of those that are served.
func parseKind(role, generator string) (Kind, error) {
	switch {
	case role == "", Kind(role).byGenerator():
		return "", fmt.Errorf("type %q is not supported: the id must have the form %s", role, idFormat)
	case Kind(role) != Sidecar, generator == "":
		return Kind(role), nil
	case Kind(generator).byGenerator():
		return Kind(generator), nil
	}
	return "", fmt.Errorf("%s %q is not supported: leave it out for Envoy, or use %s", keyGenerator, generator, Proxyless)
}

func parseIPs(list string) ([]netip.Addr, error) {
	if strings.Count(list, ",") >= maxIPs {
		return nil, fmt.Errorf("%s lists more than the limit of %d addresses", keyIPs, maxIPs)
	}
	var ips []netip.Addr
	for text := range strings.SplitSeq(list, ",") {
		ip, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%q is not an IP address: give the workload's in the id or in %s", text, keyIPs)
		}
		if ip = ip.WithZone("").Unmap(); !slices.Contains(ips, ip) {
			ips = append(ips, ip)
		}
	}
	return ips, nil
}

// AsLazy returns an Envoy's node as the agent sends it that stands in for that Envoy.
func AsLazy(envoy *corev3.Node) *corev3.Node {
	meta := metadata{keyLazy: structpb.NewStringValue("true")}
	maps.Copy(meta, envoy.GetMetadata().GetFields())
	node := proto.CloneOf(envoy)
	node.Metadata = &structpb.Struct{Fields: meta}
	return node
}

// Proto returns the node as a client sends it.
func (n Node) Proto() *corev3.Node {
	meta := metadata{}
	set := func(key, value string, wanted bool) {
		if wanted && value != "" {
			meta[key] = structpb.NewStringValue(value)
		}
	}
	ips := make([]string, len(n.IPs))
	for i, ip := range n.IPs {
		ips[i] = ip.String()
	}
	set(keyNamespace, n.Namespace, true)
	set(keyServiceAccount, n.ServiceAccount, true)
	set(keyCluster, n.Cluster, true)
	set(keyNetwork, n.Network, true)
	set(keyNodeName, n.NodeName, true)
	set(keyIPs, strings.Join(ips, ","), true)
	set(keyInterception, string(n.Interception), true)
	set(keyGenerator, string(n.Kind), n.Kind.byGenerator())
	set(keyDNSCapture, "true", n.DNSCapture)
	set(keyIdleTimeout, n.Connections.IdleTimeout.String(), n.Connections.HasIdleTimeout)
	set(keyHTTP10, "1", n.Connections.HTTP10)
	set(keyNoSDS, "true", n.NoSDS)
	set(keyHBONE, "true", n.HBONE)
	set(keyMetrics, "true", n.Metrics)
	set(keyLazy, "true", n.Lazy)
	if len(n.Labels) > 0 {
		labels := metadata{}
		for key, value := range n.Labels {
			labels[key] = structpb.NewStringValue(value)
		}
		meta[keyLabels] = labels.value()
	}
	if n.TrustedProxies != nil {
		topology := metadata{keyTrustedProxies: structpb.NewNumberValue(float64(*n.TrustedProxies))}
		meta[keyProxyConfig] = metadata{keyTopology: topology.value()}.value()
	}
	n.Tracing.write(meta)
	node := &corev3.Node{
		Id:       n.ID(),
		Cluster:  n.ServiceName(),
		Metadata: &structpb.Struct{Fields: meta},
	}
	if n.Locality != (registry.Locality{}) {
		node.Locality = &corev3.Locality{Region: n.Locality.Region, Zone: n.Locality.Zone, SubZone: n.Locality.Subzone}
	}
	return node
}
