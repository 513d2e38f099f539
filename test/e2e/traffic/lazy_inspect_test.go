package traffic

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

func (w *twin) testInspection(t *testing.T) {
	front, back := newTarget("front", "tcp", tcpPort, httpPort), newTarget("back", "tcp", tcpPort, tcpPort)
	page, idle := newTarget("page", "http", httpPort, httpPort), newTarget("idle", "tcp", tcpPort, tcpPort)
	w.apply(t, "inspected", append(w.objectsOf(front, back, page, idle), virtualService("{hosts: [front], tcp: [{route: [{destination: {host: back}}]}]}").named("front"))...)
	s := w.startWithAgent(t, sidecar.Options{Name: "asker", Namespace: "other", Args: []string{"--lazy", "--labels=app=asker,pod-template-hash=7d9c"}})
	calls := []echo.Call{front.request(s, echo.TCP).Do, page.request(s, echo.HTTP).Do}
	for _, call := range calls {
		reaches(t, call, "backend")
	}

	ask := func(args ...string) (string, error) {
		args = append(args, "--server="+w.Address(t, "monitoringAddr"))
		return harness.Command{Path: harness.Binary(t, "fairway"), Args: args}.Output(t.Context())
	}
	await := func(pattern string, args ...string) (out string) {
		t.Helper()
		harness.Eventually(t, pattern, func() (err error) {
			if out, err = ask(args...); err == nil && !regexp.MustCompile(pattern).MatchString(out) {
				return fmt.Errorf("%s prints:\n%s", args[0], out)
			}
			return err
		})
		return out
	}
	// A third is the target of an earlier case's mirror.
	await(`(?s)asker.other +sidecar +delta +synced +\S+ +[23] of \d+ clusters\n.*eager.twins +sidecar +delta +synced +\S+ +all\n`, "status")
	loaded, all := await(`outbound\|7000\|\|back\.`, "config", "asker"), await(`outbound\|7000\|\|idle\.`, "config", "asker", "--all")
	for text, want := range map[string]bool{fmt.Sprint(front.ip, "_7000"): true, fmt.Sprint(idle.ip, "_7000"): false, "||idle.": false, "replay|": false} {
		equal(t, "config shows "+text, strings.Contains(loaded, text), want)
	}
	equal(t, "with --all it shows an idle listener", strings.Contains(all, fmt.Sprint(idle.ip, "_7000")), true)
	if _, err := ask("config", "eager", "--sidecar"); err == nil || !strings.Contains(err.Error(), "no lazy sidecar") {
		t.Errorf("the Sidecar of one that is not lazy: %v", err)
	}

	offered := await(`(?s)kind: Sidecar.*name: asker\n  namespace: other\n.*labels:\n +app: asker\n$`, "config", "asker", "--sidecar")
	harness.ReplaceFile(t, filepath.Join(w.dir, "offered.yaml"), offered)
	harness.Eventually(t, "the Sidecar to narrow its scope", func() error {
		if all, err := ask("config", "asker", "--all"); err != nil || strings.Contains(all, "idle") {
			return fmt.Errorf("it still has the idle Service, or: %w", err)
		}
		return nil
	})
	await(`asker.other +sidecar +delta +synced`, "status")
	for _, call := range calls {
		reaches(t, call, "backend")
	}
	fails(t, idle.request(s, echo.TCP).Do)

	// A host that only one port imports must not be offered on all.
	harness.ReplaceFile(t, filepath.Join(w.dir, "offered.yaml"), fmt.Sprintf(`{apiVersion: networking.istio.io/v1, kind: Sidecar, metadata: {name: asker, namespace: other},
  spec: {workloadSelector: {labels: {app: asker}}, egress: [{port: {number: %d, protocol: TCP, name: tcp}, hosts: ['*/*']}, {hosts: ['*/page.twins.svc.cluster.local']}]}}`, tcpPort))
	if offered = await(`number: 7000`, "config", "asker", "--sidecar"); strings.Contains(offered, "front.") || !strings.Contains(offered, "page.") {
		t.Errorf("it offers:\n%s", offered)
	}
}

// After a rollback, running agents meet a control plane that would send them everything in another form.
func TestALazySidecarOutlastsARollback(t *testing.T) {
	previous := harness.Peer(t, "fairway-previous")
	w := &twin{mesh: startMeshOn(t, sharedCluster(t), closedMesh), backend: harness.NewIP(t)}
	for port, protocol := range map[int]echo.Protocol{httpPort: echo.HTTP, tcpPort: echo.TCP} {
		harness.StartBackend(t, harness.BackendOptions{Name: "backend", Protocol: protocol, Address: harness.HostPort(w.backend, port)})
	}
	w.lazy = w.startWithAgent(t, sidecar.Options{Name: "lazy", Namespace: twinNamespace, Args: []string{"--lazy"}})
	w.eager = w.lazy
	called, uncalled := ofEachKind("called"), ofEachKind("uncalled")
	var objects []object
	for _, targets := range []map[target]echo.Protocol{called, uncalled} {
		for s := range targets {
			objects = append(objects, w.objectsOf(s)...)
		}
	}
	w.apply(t, "rollback", objects...)
	var loads []*harness.Load
	for s, protocol := range called {
		loads = append(loads, harness.StartLoad(t, s.request(w.lazy, protocol).Do))
	}

	w.Kill()
	harness.Start(t, harness.Command{Path: previous, Args: []string{
		"discovery", "--configDir=" + w.dir, "--kubeconfig=" + w.cluster.Kubeconfig, "--namespace=" + w.namespace, "--rootCertConfigMap=roots-" + w.namespace,
		"--secureGRPCAddr=" + w.address, "--grpcAddr=", "--httpsAddr=", "--httpAddr=127.0.0.1:0", "--monitoringAddr=127.0.0.1:0",
	}})
	w.lazy.AwaitLog(t, "Envoy gets its whole configuration")
	w.apply(t, "rollback", objects...)
	for s, protocol := range uncalled {
		equal(t, s.name+" is loaded", s.heldBy(t, w.lazy), true)
		reaches(t, s.request(w.lazy, protocol).Do, "backend")
	}
	for _, load := range loads {
		load.StopWithoutLoss(t)
	}
}
