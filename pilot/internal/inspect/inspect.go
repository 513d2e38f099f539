// Package inspect answers questions about a mesh: why a name goes where it does, what is wrong,
// and how each proxy stands. Its answers are plain values, which the command line prints, the debug
// API serves and the dashboard draws. None holds a key or a token.
package inspect

import (
	"context"

	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/xds"
)

// An Inspector answers for a control plane, in this process or elsewhere.
type Inspector interface {
	// Explain says where a name leads for a client.
	Explain(ctx context.Context, q Question) (Explanation, error)
	// Hosts lists the hostnames that contain some text or cover it or, if there are none, those of the objects so named.
	Hosts(ctx context.Context, search string) (HostList, error)
	// Check lists all that is wrong, or would be served otherwise by istiod.
	Check(ctx context.Context) (Findings, error)
	// Status describes each replica and its proxies.
	Status(ctx context.Context) ([]Replica, error)
	// Config returns what is sent to each stream of a proxy, named "pod", "pod.namespace" or by node id.
	Config(ctx context.Context, proxy string) ([]ProxyConfig, error)
}

// Local is the [Inspector] of a mesh in this process.
type Local struct {
	Mesh     *mesh.Mesh
	Streams  func() []xds.StreamStatus // nil if it serves no proxies
	Describe func() Replica            // all but the proxies
}
