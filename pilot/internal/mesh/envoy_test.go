package mesh_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/bootstrap"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/xds"
)

func TestEnvoyAcceptsWhateverTheObjectsSay(t *testing.T) {
	nodes := []proxy.Node{
		podNode("a", "pod-1", func(n *proxy.Node) { n.IPs, n.DNSCapture = dualStack, true }),
		podNode("a", "pod-2", func(n *proxy.Node) { n.IPs = dualStack[1:] }),
		podNode("b", "pod-1", func(n *proxy.Node) { n.IPs[0], n.Interception = loopback, proxy.None }),
	}
	seeds(t, len(nodes), func(t *testing.T, w *world) {
		pod, m := harness.NewPod(t), meshtest.New(meshtest.Config(t, withJudge+"accessLogFile: /dev/null"))
		serveDNS(t, pod, anyName)
		address, server := serve(t, m, pod.Listen(t, "127.0.0.1:0"))
		target, err := bootstrap.ParseServer(address)
		harness.Must(t, err)
		config, err := bootstrap.Envoy{Node: nodes[w.seed%uint64(len(nodes))], XDS: target}.JSON()
		harness.Must(t, err)
		envoy := harness.StartEnvoy(t, harness.EnvoyOptions{Bootstrap: string(config), Pod: pod})

		for range 30 {
			m.Apply(feed.Batch{Records: slices.Concat(w.batch(), w.batch(), w.batch())})
			envoy.Await(t, "Envoy to answer", func() error { return answered(server) })
		}
	})
}

func answered(server *xds.Server) error {
	for _, stream := range server.Streams() {
		for _, status := range stream.Types {
			if status.State == xds.Pending {
				return fmt.Errorf("%s is pending", status.TypeURL)
			}
		}
	}
	return nil
}
