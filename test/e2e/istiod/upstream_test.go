package istiod

import (
	"cmp"
	"fmt"
	"strings"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	"google.golang.org/protobuf/proto"
)

// clusterFacts returns a cluster's settings, and those of each of its endpoints.
func (e *envoy) clusterFacts(name string, own client) facts {
	c, f := proto.CloneOf(e.clusters[name]), facts{}
	assignment := cmp.Or(c.GetLoadAssignment(), e.assignments[c.GetEdsClusterConfig().GetServiceName()])
	if strings.HasPrefix(name, "inbound|") {
		f["application"], assignment = takeApplication(c, own), nil
	}
	shares := localityShares(c, assignment)
	for _, group := range assignment.GetEndpoints() {
		for _, endpoint := range group.GetLbEndpoints() {
			path := "endpoints[" + addressOf(endpoint) + "]"
			f[path] = fmt.Sprintf("weight %d, priority %d, %s", max(endpoint.GetLoadBalancingWeight().GetValue(), 1), group.GetPriority(),
				cmp.Or(endpoint.GetHealthStatus(), corev3.HealthStatus_HEALTHY))
			if socket := socketFor(c, endpoint); socket != nil {
				f[path] += ", TLS"
			}
			f[path] += fmt.Sprintf(", %.0f%% to its locality", 100*shares[group])
			f.add("tls", socketFor(c, endpoint).GetTypedConfig())
		}
	}
	f.add("policy", assignment.GetPolicy())
	f.add("tls", c.GetTransportSocket().GetTypedConfig())
	c.LoadAssignment, c.TransportSocket, c.TransportSocketMatches = nil, nil, nil
	f.add("", c)
	f.simplify()
	f.simplifyCluster()
	return f
}

// takeApplication returns where an inbound cluster connects to, and takes out of it how it gets there.
func takeApplication(c *clusterv3.Cluster, own client) string {
	address := "the original destination"
	if port := c.GetOriginalDstLbConfig().GetUpstreamPortOverride(); port != nil {
		address = fmt.Sprint(own.ip, ":", port.GetValue())
	}
	for _, group := range c.GetLoadAssignment().GetEndpoints() {
		address = addressOf(group.GetLbEndpoints()[0])
	}
	if strings.HasPrefix(address, "/") {
		c.UpstreamBindConfig = nil
	}
	if address != "the original destination" {
		c.CleanupInterval = nil
	}
	c.ClusterDiscoveryType, c.LbPolicy, c.LbConfig = nil, 0, nil
	return address
}

// localityShares returns the part of its priority's traffic that each locality gets.
func localityShares(c *clusterv3.Cluster, assignment *endpointv3.ClusterLoadAssignment) map[*endpointv3.LocalityLbEndpoints]float64 {
	shares, totals := map[*endpointv3.LocalityLbEndpoints]float64{}, map[uint32]float64{}
	for _, group := range assignment.GetEndpoints() {
		for _, endpoint := range group.GetLbEndpoints() {
			shares[group] += float64(max(endpoint.GetLoadBalancingWeight().GetValue(), 1))
		}
		if c.GetCommonLbConfig().GetLocalityWeightedLbConfig() != nil && shares[group] > 0 {
			shares[group] = float64(group.GetLoadBalancingWeight().GetValue())
		}
		totals[group.GetPriority()] += shares[group]
	}
	for group := range shares {
		shares[group] /= totals[group.GetPriority()]
	}
	return shares
}

func addressOf(endpoint *endpointv3.LbEndpoint) string {
	address := endpoint.GetEndpoint().GetAddress()
	return cmp.Or(address.GetPipe().GetPath(), fmt.Sprint(address.GetSocketAddress().GetAddress(), ":", address.GetSocketAddress().GetPortValue()))
}

// socketFor returns the transport socket that a cluster uses to an endpoint, or nil for plaintext.
func socketFor(c *clusterv3.Cluster, endpoint *endpointv3.LbEndpoint) *corev3.TransportSocket {
	socket, has := c.GetTransportSocket(), endpoint.GetMetadata().GetFilterMetadata()["envoy.transport_socket_match"].GetFields()
	for _, candidate := range c.GetTransportSocketMatches() {
		matches := true
		for key, value := range candidate.GetMatch().GetFields() {
			matches = matches && proto.Equal(has[key], value)
		}
		if matches {
			socket = candidate.GetTransportSocket()
			break
		}
	}
	if lastWord(socket.GetName()) == "raw_buffer" {
		return nil
	}
	return socket
}
