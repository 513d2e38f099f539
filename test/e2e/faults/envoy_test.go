package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
	"github.com/fairway-mesh/fairway/xds"
)

const webService = `
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{name: http, port: 8000}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{name: http, port: %d}]
endpoints: [{addresses: [%s]}]
`

// startWeb makes a Service with a real backend.
func startWeb(t *testing.T, mesh *fleet.Mesh) {
	backend := harness.StartBackend(t, harness.BackendOptions{Name: "web", Address: harness.HostPort(harness.HostIP, 0)})
	objects := fmt.Sprintf(webService, backend.Address.Port(), backend.Address.Addr())
	mesh.API.Apply(t, "default", objects)
	t.Cleanup(func() { mesh.API.Delete(t, "default", objects) })
}

// An envoy is a real one in a pod of its own.
type envoy struct {
	*harness.Envoy
	pod     *harness.Pod
	variant xds.Variant
}

func startEnvoy(t *testing.T, replica *harness.Discovery, variant xds.Variant) envoy {
	bootstrap := harness.Fairway(t, "bootstrap", "envoy", "--xds="+replica.Address(t, "grpcAddr"), "--protocol="+string(variant),
		"--namespace=default", "--name=envoy", "--ip=192.0.2.1", "--interception=NONE")
	pod := harness.NewPod(t)
	return envoy{harness.StartEnvoy(t, harness.EnvoyOptions{Bootstrap: bootstrap, Pod: pod}), pod, variant}
}

func (e envoy) loadWeb(t *testing.T) *harness.Load {
	call := echo.Request{Address: harness.Loopback(8000), Host: "web.default.svc.cluster.local", Dial: e.pod.DialContext}.Do
	harness.AwaitBackend(t, "web", call)
	return harness.StartLoad(t, call)
}

// wantConfigOf waits for the Envoy to be configured like a new one that is attached to a replica.
func (e envoy) wantConfigOf(t *testing.T, replica *harness.Discovery) {
	fresh := startEnvoy(t, replica, e.variant)
	e.Await(t, "the configuration of a new Envoy", func() error {
		if diff := cmp.Diff(fresh.config(t), e.config(t)); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}

// config returns each resource and endpoint that is in use, sorted, without times and versions.
func (e envoy) config(t *testing.T) (lines []string) {
	var dump struct {
		Configs []struct {
			Clusters  []struct{ Cluster json.RawMessage } `json:"dynamic_active_clusters"`
			Listeners []struct {
				State struct{ Listener json.RawMessage } `json:"active_state"`
			} `json:"dynamic_listeners"`
			Routes []struct {
				Config json.RawMessage `json:"route_config"`
			} `json:"dynamic_route_configs"`
		}
	}
	harness.Must(t, json.Unmarshal([]byte(e.ConfigDump(t)), &dump))
	add := func(resource json.RawMessage) {
		var tree any // only to put the keys in order
		harness.Must(t, json.Unmarshal(resource, &tree))
		lines = append(lines, fmt.Sprint(tree))
	}
	for _, section := range dump.Configs {
		for _, c := range section.Clusters {
			add(c.Cluster)
		}
		for _, l := range section.Listeners {
			add(l.State.Listener)
		}
		for _, r := range section.Routes {
			add(r.Config)
		}
	}
	hosts, err := e.Get("/clusters")
	harness.Must(t, err)
	lines = append(lines, regexp.MustCompile(`(?m)^outbound.*::health_flags::.*$`).FindAllString(hosts, -1)...)
	if len(lines) < services*(1+fleet.PodsPerService) {
		t.Fatalf("read only %d clusters, endpoints and so on from Envoy", len(lines))
	}
	slices.Sort(lines)
	return lines
}
