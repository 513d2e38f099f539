// Package hbone builds both ends of ztunnel's tunnel, HTTP/2 CONNECT over mutual TLS, from stock
// Envoy's parts. It knows no kind of proxy. Its functions are pure.
//
//	client: cluster ─► [Endpoint] ─► [Originator] ─► [Cluster] ════ port 15008 ════╗
//	server: application ◄─ chains of an [Inner] listener ◄─ [Route] ◄─ [Terminator] ╝
//
// Each end passes its connections through an internal listener, so only an Envoy whose bootstrap has
// that extension may be sent any of this. An inner chain sees the caller's address and the address that
// it asked for, but no certificate and no direct peer: whatever tests or reports the caller must read
// [PeerKey] or [PeerAddressKey].
package hbone

import (
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	originaldstv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/original_dst/v3"
	internalv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/internal_upstream/v3"
	rawv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/raw_buffer/v3"
	metadatav3 "github.com/envoyproxy/go-control-plane/envoy/type/metadata/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// The names of each end's resources and statistics, which are Istio's.
const (
	Originate = "connect_originate"
	Terminate = "connect_terminate"
)

const originalDst = "envoy.filters.listener.original_dst"

// Flow control. A stream whose reader has stalled keeps its share of the connection's window, so
// that has room for all of them.
const (
	maxStreams            = 100 // ztunnel's own limit as a client
	streamWindowBytes     = 512 << 10
	connectionWindowBytes = 2 * maxStreams * streamWindowBytes
)

func http2() *corev3.Http2ProtocolOptions {
	return &corev3.Http2ProtocolOptions{
		AllowConnect:                true,
		InitialStreamWindowSize:     wrapperspb.UInt32(streamWindowBytes),
		InitialConnectionWindowSize: wrapperspb.UInt32(connectionWindowBytes),
		// A pod can vanish without closing the connection that all its streams share.
		ConnectionKeepalive: &corev3.KeepaliveSettings{Interval: durationpb.New(10 * time.Second), Timeout: durationpb.New(20 * time.Second)},
	}
}

func internalListener(name string, direction corev3.TrafficDirection) *listenerv3.Listener {
	return &listenerv3.Listener{
		Name: name, TrafficDirection: direction,
		ListenerSpecifier: &listenerv3.Listener_InternalListener{InternalListener: &listenerv3.Listener_InternalListenerConfig{}},
	}
}

// restoreAddresses gives an internal connection the addresses that its metadata or filter state names.
var restoreAddresses = &listenerv3.ListenerFilter{
	Name: originalDst, ConfigType: &listenerv3.ListenerFilter_TypedConfig{TypedConfig: typed.Any(&originaldstv3.OriginalDst{})},
}

func internalAddress(listener, id string) *corev3.Address {
	return &corev3.Address{Address: &corev3.Address_EnvoyInternalAddress{EnvoyInternalAddress: &corev3.EnvoyInternalAddress{
		AddressNameSpecifier: &corev3.EnvoyInternalAddress_ServerListenerName{ServerListenerName: listener}, EndpointId: id,
	}}}
}

var plaintext = &corev3.TransportSocket{
	Name:       "envoy.transport_sockets.raw_buffer",
	ConfigType: &corev3.TransportSocket_TypedConfig{TypedConfig: typed.Any(&rawv3.RawBuffer{})},
}

// internalSocket hands an internal listener the shared filter state, and some namespaces of the endpoint's metadata.
func internalSocket(inside *corev3.TransportSocket, namespaces ...string) *corev3.TransportSocket {
	config := &internalv3.InternalUpstreamTransport{TransportSocket: inside}
	for _, name := range namespaces {
		config.PassthroughMetadata = append(config.PassthroughMetadata, &internalv3.InternalUpstreamTransport_MetadataValueSource{
			Name: name, Kind: &metadatav3.MetadataKind{Kind: &metadatav3.MetadataKind_Host_{Host: &metadatav3.MetadataKind_Host{}}},
		})
	}
	return &corev3.TransportSocket{
		Name: "envoy.transport_sockets.internal_upstream", ConfigType: &corev3.TransportSocket_TypedConfig{TypedConfig: typed.Any(config)},
	}
}
