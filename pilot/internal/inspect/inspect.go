// Package inspect answers questions about a mesh: why a name goes where it does, what is wrong,
// and how each proxy stands. Its answers are plain values, which the command line prints, the debug
// API serves and the dashboard draws. None holds a key or a token.
package inspect

import (
	"cmp"
	"context"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/deploy"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/xds"
)

// An Inspector answers for a control plane, in this process or elsewhere.
type Inspector interface {
	// Explain says where a name leads for a client, or where one request goes.
	Explain(ctx context.Context, q Question) (Explanation, error)
	// Hosts lists the hostnames that contain some text or cover it or, if there are none, those of the objects so named.
	Hosts(ctx context.Context, search string) (HostList, error)
	// Gateways lists the gateways and waypoints.
	Gateways(ctx context.Context) ([]Gateway, error)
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
	// Deployment is set if the mesh is worked out from files. Names and requests are then explained in its mesh.
	Deployment *Deployment
}

// A Deployment is a mesh of files as it will be once Kubernetes has made their pods and given out addresses.
type Deployment struct {
	Mesh     *mesh.Mesh
	Revision revision.Identity
	deploy.Guesses
	// Assumed is what every answer takes for granted.
	Assumed []string
}

// A reader is one read of a mesh.
type reader struct {
	*mesh.State
	ctx *incr.Ctx
}

// explained returns the mesh in which names and requests are explained.
func (l Local) explained() *mesh.Mesh {
	if l.Deployment != nil {
		return l.Deployment.Mesh
	}
	return l.Mesh
}

// atLength is for long work on a mesh, which no push must wait for: if proxies are served, use gets a copy.
// A copy has all the records, but no findings, and its config's problems may be out of date. No work is
// begun for a caller who has gone.
func (l Local) atLength(ctx context.Context, m *mesh.Mesh, use func(*mesh.Mesh) error) (err error) {
	run := func(m *mesh.Mesh) {
		if ctx.Err() == nil { // it may have waited for its turn
			err = use(m)
		}
	}
	switch {
	case ctx.Err() != nil:
	case l.Streams == nil:
		run(m)
	default:
		m.WithCopy(run)
	}
	return cmp.Or(ctx.Err(), err)
}

// readAtLength is [Local.atLength] for one query of the mesh in which names and requests are explained.
func (l Local) readAtLength(ctx context.Context, query func(reader) error) error {
	return l.atLength(ctx, l.explained(), func(m *mesh.Mesh) (err error) {
		m.Read(func(c *incr.Ctx, s *mesh.State) { err = query(reader{s, c}) })
		return err
	})
}
