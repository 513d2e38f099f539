// Package xds serves the aggregated discovery service (ADS), delta and state of the world, over
// resources that are encoded once and shared by every stream.
//
// A [Provider] publishes immutable [Snapshot] values to each [Stream]. The stream remembers only
// what its client subscribes to and which [Set] it was last sent, so a push costs what differs
// between two sets. Nothing is debounced: snapshots that arrive during a push are coalesced.
//
// Invariants:
//   - Once publishing stops, a client has been sent all that it subscribes to of the last snapshot.
//   - A resource that a client rejects does not keep the others from it.
//   - Equal content is sent again only on request, to let a changed cluster finish warming, or to
//     find which resource of a rejected response is faulty.
//   - A cluster is in place before the routes that name it, and outlasts them.
//   - A slow client delays only itself, and what is queued for it is bounded.
//
// An endpoint assignment must be named like its cluster.
package xds

// The type URLs whose order on a stream matters. A snapshot may hold any other type too.
const (
	ClusterType  = typeURLPrefix + "envoy.config.cluster.v3.Cluster"
	EndpointType = typeURLPrefix + "envoy.config.endpoint.v3.ClusterLoadAssignment"
	ListenerType = typeURLPrefix + "envoy.config.listener.v3.Listener"
	RouteType    = typeURLPrefix + "envoy.config.route.v3.RouteConfiguration"
)

// SecretType is sent in the same step as clusters. Its resources hold private keys, so they are left
// out of [StreamStatus.Sent], and a client's reason for rejecting one, which may quote it, is dropped.
const SecretType = typeURLPrefix + "envoy.extensions.transport_sockets.tls.v3.Secret"

const typeURLPrefix = "type.googleapis.com/"
