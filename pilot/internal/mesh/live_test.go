package mesh_test

import (
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/identity"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/sds"
	"github.com/fairway-mesh/fairway/pilot/internal/bootstrap"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// A liveMesh is a mesh with proxies, and what `fairway status` asks about them.
type liveMesh struct {
	inspect.Local
	servers []*xds.Server
	refs    []registry.Ref // of the last replace
}

func newLiveMesh(t *testing.T, config *meshconfig.Config) *liveMesh {
	t.Helper()
	l := &liveMesh{Local: inspect.Local{Mesh: meshtest.New(config), Describe: func() inspect.Replica { return inspect.Replica{Ready: true} }}}
	l.Streams = func() (all []xds.StreamStatus) {
		for _, server := range l.servers {
			all = append(all, server.Streams()...)
		}
		return all
	}
	return l
}

func (l *liveMesh) put(records ...registry.Record) {
	l.Mesh.Apply(feed.Batch{Records: records, Since: time.Now()})
}

func (l *liveMesh) apply(t *testing.T, manifests ...string) []registry.Record {
	t.Helper()
	records := meshtest.Records(t, "---\n"+strings.Join(manifests, "\n---\n"))
	l.put(records...)
	return records
}

// listen serves xDS on a listener, or with nil on a new one.
func (l *liveMesh) listen(t *testing.T, listener net.Listener, options ...grpc.ServerOption) string {
	t.Helper()
	address, server := serve(t, l.Mesh, listener, options...)
	l.servers = append(l.servers, server)
	return address
}

// startEnvoy runs one in a pod of its own, with the agent's SDS server. It may reject config.
func (l *liveMesh) startEnvoy(t *testing.T, node proxy.Node) *harness.Envoy {
	t.Helper()
	pod := harness.NewPod(t)
	serveDNS(t, pod, anyName)
	envoy := l.launchEnvoy(t, pod, node)
	envoy.AwaitReady(t)
	return envoy
}

// launchEnvoy does not wait for it to be ready.
func (l *liveMesh) launchEnvoy(t *testing.T, pod *harness.Pod, node proxy.Node) *harness.Envoy {
	t.Helper()
	var options []grpc.ServerOption
	if node.Verified {
		options = append(options, proving(proxy.Credential{Namespace: node.Namespace, ServiceAccount: node.ServiceAccount}))
	}
	target, err := bootstrap.ParseServer(l.listen(t, pod.Listen(t, "127.0.0.1:0"), options...))
	harness.Must(t, err)
	config, err := bootstrap.Envoy{Node: node, XDS: target, SDSSocket: serveSecrets(t)}.JSON()
	harness.Must(t, err)
	return harness.LaunchEnvoy(t, harness.EnvoyOptions{
		Bootstrap: string(config), Pod: pod, AllowRejections: true, Args: []string{"--drain-time-s", "1", "--log-level", "warn"},
	})
}

type fixedIdentity identity.Material

func (f fixedIdentity) Current() (identity.Material, <-chan struct{}) {
	return identity.Material(f), nil
}

func serveSecrets(t *testing.T) (socket string) {
	t.Helper()
	socket = filepath.Join(harness.SocketDir(t), "socket")
	listener, err := net.Listen("unix", socket)
	harness.Must(t, err)
	ca := testpki.NewAuthority(t)
	pair := ca.Issue("spiffe://cluster.local/ns/a/sa/web")
	server := sds.NewServer(fixedIdentity{Chain: []byte(pair.Cert), Key: []byte(pair.Key), Roots: []byte(ca.Cert)}, slog.New(slog.DiscardHandler))
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(server.Stop)
	return socket
}

func (l *liveMesh) proxies(t *testing.T) []inspect.Proxy {
	t.Helper()
	replicas, err := l.Status(t.Context())
	harness.Must(t, err)
	return replicas[0].Proxies
}

// settled returns the proxies' status once an Envoy, and every other, has answered all that it was sent.
func (l *liveMesh) settled(t *testing.T, envoy *harness.Envoy) []inspect.Proxy {
	t.Helper()
	envoy.Await(t, "every proxy to answer", func() error {
		for _, server := range l.servers {
			if len(server.Streams()) == 0 {
				return fmt.Errorf("of %d proxies, one has no stream", len(l.servers))
			}
			if err := answered(server); err != nil {
				return err
			}
		}
		return nil
	})
	return l.proxies(t)
}
