package typed

import (
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Socket returns a TCP address.
func Socket(host string, port uint16) *corev3.SocketAddress {
	return &corev3.SocketAddress{Address: host, PortSpecifier: &corev3.SocketAddress_PortValue{PortValue: uint32(port)}}
}

// Address returns a TCP address or, for a host that starts with "unix://", that socket's.
func Address(host string, port uint16) *corev3.Address {
	if path, ok := strings.CutPrefix(host, "unix://"); ok {
		return &corev3.Address{Address: &corev3.Address_Pipe{Pipe: &corev3.Pipe{Path: path}}}
	}
	return &corev3.Address{Address: &corev3.Address_SocketAddress{SocketAddress: Socket(host, port)}}
}

// ADS returns the source of a resource that comes on the same stream. The client waits for it
// without limit: one that gave up would start to serve with nothing. Do not modify it.
func ADS() *corev3.ConfigSource { return ads }

var ads = &corev3.ConfigSource{
	ConfigSourceSpecifier: &corev3.ConfigSource_Ads{Ads: &corev3.AggregatedConfigSource{}},
	ResourceApiVersion:    corev3.ApiVersion_V3,
	InitialFetchTimeout:   durationpb.New(0),
}
