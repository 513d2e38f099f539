package mesh_test

import (
	"context"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/xds"
)

type provenStream struct {
	grpc.ServerStream
	credential proxy.Credential
}

func (s provenStream) Context() context.Context {
	return proxy.WithCredential(s.ServerStream.Context(), s.credential)
}

func proving(credential proxy.Credential) grpc.ServerOption {
	return grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return handler(server, provenStream{stream, credential})
	})
}

// open asks for clusters, and returns the stream and the code of its first answer.
func open(t *testing.T, m *mesh.Mesh, node proxy.Node, options ...grpc.ServerOption) (*xdstest.Stream, codes.Code) {
	t.Helper()
	address, _ := serve(t, m, nil, options...)
	stream, err := xdstest.Open(t.Context(), address, xds.Delta)
	harness.Must(t, err)
	t.Cleanup(stream.Close)
	harness.Must(t, stream.Send(xdstest.Request{Node: node.Proto(), TypeURL: xds.ClusterType}))
	_, err = stream.Recv()
	return stream, status.Code(err)
}

func TestNoStreamIsServedBeforeTheFirstListingIsProcessed(t *testing.T) {
	m := mesh.New(meshtest.Config(t, ""), meshtest.Options())
	apply(t, m, web)
	if _, code := open(t, m, sidecar.node); code != codes.Unavailable {
		t.Errorf("before: %v", code)
	}
	m.Apply(feed.Batch{Ready: true})
	if _, code := open(t, m, sidecar.node); code != codes.OK {
		t.Errorf("after: %v", code)
	}
}

func TestAKindWithoutAGeneratorIsRefused(t *testing.T) {
	if _, code := open(t, meshOf(t), podNode("a", "new", ofKind("ingress"))); code != codes.InvalidArgument {
		t.Errorf("got %v, want %v", code, codes.InvalidArgument)
	}
}

func TestANodeMayStateOnlyWhatItsCredentialProves(t *testing.T) {
	m := meshOf(t, webPod("web-1", "10.1.0.1", true), object("WorkloadEntry", "a/vm", "address: 127.0.0.1, serviceAccount: vm"))
	client := proxy.Credential{Namespace: "a", ServiceAccount: "client", Cluster: meshtest.Cluster}
	for name, c := range map[string]struct {
		node       proxy.Node
		credential proxy.Credential
		want       codes.Code
	}{
		"its own pod":             {podNode("a", "web-1", nil), proxy.Credential{Namespace: "a", ServiceAccount: "web"}, codes.OK},
		"a pod not yet seen":      {podNode("a", "new", nil), client, codes.OK},
		"another namespace":       {podNode("b", "new", nil), client, codes.PermissionDenied},
		"another account":         {podNode("a", "new", func(n *proxy.Node) { n.ServiceAccount = "web" }), client, codes.PermissionDenied},
		"another account's pod":   {podNode("a", "web-1", nil), client, codes.PermissionDenied},
		"another account's VM":    {podNode("a", "new", func(n *proxy.Node) { n.IPs[0] = loopback }), client, codes.PermissionDenied},
		"another cluster":         {podNode("a", "new", func(n *proxy.Node) { n.Cluster = "remote" }), client, codes.PermissionDenied},
		"ztunnel":                 {ztunnel.node, proxy.Credential{Namespace: "istio-system", ServiceAccount: "ztunnel"}, codes.OK},
		"ztunnel by anybody else": {podNode("a", "new", ofKind(proxy.Ztunnel)), client, codes.PermissionDenied},
	} {
		t.Run(name, func(t *testing.T) {
			if _, code := open(t, m, c.node, proving(c.credential)); code != c.want {
				t.Errorf("got %v, want %v", code, c.want)
			}
		})
	}
}

func TestAStreamEndsWhenItsPodTurnsOutToBeAnotherAccounts(t *testing.T) {
	m := meshOf(t, web)
	stream, _ := open(t, m, podNode("a", "web-1", nil), proving(proxy.Credential{Namespace: "a", ServiceAccount: "client"}))
	apply(t, m, webPod("web-1", "10.1.0.1", true))
	if response, err := stream.Recv(); status.Code(err) != codes.PermissionDenied {
		t.Errorf("got %v, %v", response.Names(), err)
	}
}
