package cni_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/containernetworking/cni/pkg/invoke"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// BenchmarkAdd times the plugin alone, from the start of its process to its exit, each time in a new
// namespace. For an ambient pod that includes the stand-in's work and a write to the API server.
func BenchmarkAdd(b *testing.B) {
	n, _ := startNode(b)
	_, list := n.cni()
	entry := list.Plugins[len(list.Plugins)-1].Bytes
	count := 0
	for name, create := range map[string]func(string) *pod{
		"ambient": func(name string) *pod { return n.createPod(n.ambient, name) },
		"sidecar": func(name string) *pod { return n.createPod(n.plain, name, withSidecar) },
		"outside": func(name string) *pod { return n.createPod(n.plain, name) },
	} {
		b.Run(name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				count++
				s := create(fmt.Sprint("web-", count)).newSandbox()
				config := fmt.Sprintf(`{"cniVersion":"1.0.0","name":"primary","prevResult":{"ips":[{"address":"%s/16"},{"address":"%s/64"}]},%s`, s.IP, s.IPv6, entry[1:])
				args := &invoke.Args{Command: "ADD", ContainerID: s.id, NetNS: s.netns, IfName: "eth0", Path: n.path("bin"), PluginArgs: s.conf().Args}
				command := harness.Command{Path: n.path("bin/fairway-cni"), Env: args.AsEnv(), Stdin: config}

				began := time.Now()
				out, err := command.Output(b.Context())
				times = append(times, time.Since(began))
				if err != nil || !json.Valid([]byte(out)) {
					b.Fatal(out, err)
				}
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op") // which would count making the pod
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
		})
	}
}
