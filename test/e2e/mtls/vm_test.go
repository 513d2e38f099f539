package mtls

import (
	"fmt"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// The machine has a token and the roots in files, no Pod, and no firewall rules.
func TestMachineJoinsWithATokenFile(t *testing.T) {
	t.Parallel()
	m := sharedMesh(t)
	namespace := m.Namespace(t)
	vm := m.newPod(t, namespace, "db")
	m.Apply(t, namespace, peerAuthentication("default", strict))
	m.Apply(t, namespace, fmt.Sprintf(`
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: db}
spec: {address: %s, serviceAccount: db, labels: {app: db}}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {selector: {app: db}, ports: [{name: http, port: %d}]}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: db}
spec:
  workloadSelector: {labels: {app: db}}
  ingress: [{port: {name: http, number: %[2]d, protocol: HTTP}, defaultEndpoint: "127.0.0.1:3000"}]
  egress: [{port: {name: http, number: %d, protocol: HTTP}, bind: 127.0.0.1, hosts: [./*]}]
`, vm.ip, httpPort, otherPort))
	vm.readClusterIP(t)
	harness.StartBackend(t, harness.BackendOptions{Name: vm.name, Address: "127.0.0.1:3000", Pod: vm.pod})
	vm.launchAgent(t, nil, "--interception=NONE")
	web := m.startInjected(t, namespace, "web")
	vm.awaitReady(t)

	awaitPeer(t, web.identity(), web.call(vm, httpPort))
	awaitPeer(t, vm.identity(), echo.Request{Host: web.host(), Address: harness.Loopback(otherPort), Dial: vm.pod.DialContext}.Do)
	awaitRefusal(t, vm.plaintext(httpPort))
}
