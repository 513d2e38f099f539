package mesh

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/xdsrelay"
	"github.com/fairway-mesh/fairway/pilot/internal/generate"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// Referenced are the types, besides clusters and secrets, that must reach a client before what refers to them.
var Referenced = []string{ambientapi.AuthorizationType, jwtauthn.ExtensionType}

// A client is an attached stream.
type client struct {
	mesh   *Mesh
	stream *xds.Stream
	node   proxy.Node

	// Under the mesh's lock.
	subscriptions view.Subscriptions
	last          xds.Snapshot
	published     bool
	refusal       error
}

// Attach implements [xds.Provider].
func (m *Mesh) Attach(ctx context.Context, stream *xds.Stream) (detach func(), err error) {
	if !m.isReady() {
		return nil, status.Error(codes.Unavailable, "the control plane has not read all its sources yet")
	}
	c := &client{mesh: m, stream: stream}
	if c.node, err = proxy.Parse(stream.Node()); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	if _, served := generate.Kinds[c.node.Kind]; !served {
		return nil, status.Errorf(codes.InvalidArgument, "node %q: type %q is not supported: Fairway serves %v",
			stream.Node().GetId(), c.node.Kind, slices.Sorted(maps.Keys(generate.Kinds)))
	}
	if credential, found := proxy.CredentialFrom(ctx); found {
		if err := c.verify(credential); err != nil {
			return nil, err
		}
	}
	if c.node.Lazy {
		if err := xdsrelay.HooksFrom(ctx).Relay(); err != nil {
			return nil, err
		}
		stream.Await(lazy.LoadedType)
	}
	c.followSubscriptions()
	m.attaching.do(func() { detach, err = m.addClient(c) })
	return detach, err
}

func (m *Mesh) addClient(c *client) (remove func(), err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := newFollower(c.derive, c.publish)
	m.clients[c] = true
	m.edit(func(s *State) { s.addProxy(c, nil) })
	m.follow(f)
	forget := func() {
		delete(m.clients, c)
		m.unfollow(f)
		m.edit(func(s *State) { delete(s.proxies, c) })
	}
	if c.refusal != nil {
		forget()
		return nil, c.refusal
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		forget()
	}, nil
}

// verify refuses a node that states what its credential does not prove, and fills in what it left out.
func (c *client) verify(proof proxy.Credential) error {
	node, account := &c.node, proof.Namespace+"/"+proof.ServiceAccount
	switch {
	case node.Namespace != proof.Namespace:
		return denied("the node is in namespace %q, but the credential is that of %s", node.Namespace, account)
	case node.ServiceAccount != "" && node.ServiceAccount != proof.ServiceAccount:
		return denied("the node has service account %q, but the credential is that of %s", node.ServiceAccount, account)
	case node.Cluster != "" && proof.Cluster != "" && node.Cluster != proof.Cluster:
		return denied("the node is in cluster %q, but the credential is from cluster %q", node.Cluster, proof.Cluster)
	case node.Kind == proxy.Ztunnel && account != c.mesh.options.ZtunnelAccount:
		return denied("only %s may connect as ztunnel, not %s", c.mesh.options.ZtunnelAccount, account)
	}
	node.ServiceAccount, node.Cluster, node.Verified = proof.ServiceAccount, cmp.Or(proof.Cluster, node.Cluster), true
	return nil
}

func denied(format string, args ...any) error {
	return status.Errorf(codes.PermissionDenied, format, args...)
}

func (c *client) followSubscriptions() {
	kind := generate.Kinds[c.node.Kind]
	for _, typeURL := range kind.OnDemand {
		var current view.Subscription // calls never overlap
		c.stream.OnDemand(typeURL, func(names []string, wildcard bool) {
			current.Wildcard = wildcard
			current = current.WithNames(names...)
			c.subscribe(typeURL, current)
		})
	}
	for _, typeURL := range kind.SendAll {
		c.stream.SendAll(typeURL)
	}
	for _, typeURL := range kind.Awaited {
		c.stream.Await(typeURL)
	}
}

func (c *client) subscribe(typeURL string, subscription view.Subscription) {
	m := c.mesh
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.subscriptions == nil {
		c.subscriptions = view.Subscriptions{}
	}
	c.subscriptions[typeURL] = subscription
	m.edit(func(s *State) { s.proxies[c].Subscribe(typeURL, subscription) })
	m.state.graph.Settle()
}

// An answer is what a client gets: its config, or a refusal.
type answer struct {
	snapshot xds.Snapshot
	refusal  error
}

func (c *client) derive(ctx *incr.Ctx, state *State) answer {
	if err := c.checkAccount(ctx, state); err != nil {
		return answer{refusal: err}
	}
	return answer{snapshot: state.proxies[c].snapshot(ctx)}
}

func (c *client) publish(a answer) {
	c.refusal = a.refusal
	switch {
	case a.refusal != nil:
		c.stream.Close(a.refusal)
	case !c.published || !a.snapshot.Equal(c.last):
		c.last, c.published = a.snapshot, true
		c.stream.Publish(a.snapshot.At(c.mesh.changedAt))
	}
}

// checkAccount refuses a node that names another account's workload, which may become known only later.
func (c *client) checkAccount(ctx *incr.Ctx, state *State) error {
	if !c.node.Verified || c.node.Kind == proxy.Ztunnel {
		return nil
	}
	if account := state.WorkloadOf(ctx, &c.node).ServiceAccount; account != "" && account != c.node.ServiceAccount {
		return denied("the node names a workload of service account %q, but the credential is that of %q", account, c.node.ServiceAccount)
	}
	return nil
}
