package harness_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

func TestEveryProtocolCrossesPods(t *testing.T) {
	client, server := harness.NewPod(t), harness.NewPod(t)
	for _, protocol := range []echo.Protocol{echo.HTTP, echo.HTTPS, echo.GRPC, echo.TCP, echo.TLS, echo.ServerFirst} {
		backend := harness.StartBackend(t, harness.BackendOptions{
			Name: string(protocol), Protocol: protocol, Pod: server, Address: harness.HostPort(server.IP, 0),
		})
		harness.AwaitBackend(t, string(protocol), echo.Request{Protocol: protocol, Address: backend.Address.String(), Dial: client.DialContext}.Do)
	}
	host := harness.StartBackend(t, harness.BackendOptions{Name: "host", Address: harness.HostPort(harness.NewIP(t), 0)})
	reply := harness.AwaitBackend(t, "host", echo.Request{Address: host.Address.String(), H2C: true, Dial: client.DialContext}.Do)
	if reply.Protocol != "HTTP/2.0" {
		t.Errorf("h2c arrived as %s", reply.Protocol)
	}
}

// The tests that assert no loss would pass for ever if a loss went uncounted.
func TestLoadCountsFailuresWhileRelayIsCut(t *testing.T) {
	backend := harness.StartBackend(t, harness.BackendOptions{Name: "a"})
	relay := harness.StartRelay(t, backend.Address.String())
	load := harness.StartLoad(t, echo.Request{Address: relay.Address}.Do)
	relay.Cut()
	load.AwaitMore(t, 3)
	relay.Restore()
	load.AwaitBackend(t, "a")
	if tally := load.Stop(); tally.Failed == 0 || tally.Failed+tally.ByBackend["a"] != tally.Sent {
		t.Errorf("tally = %+v", tally)
	}
}

func TestEnvoyRejectionsAreNoticed(t *testing.T) {
	clusters := harness.WriteFile(t, "cds.yaml", `resources:
- {"@type": type.googleapis.com/envoy.config.cluster.v3.Cluster, name: no-eds-config, type: EDS}`)
	envoy := harness.StartEnvoy(t, harness.EnvoyOptions{AllowRejections: true, Bootstrap: fmt.Sprintf(
		`{node: {id: a, cluster: a}, dynamic_resources: {cds_config: {path_config_source: {path: %q}}}}`, clusters)})
	if len(envoy.Rejections()) == 0 || envoy.Stat(t, "cds.update_rejected") != 1 {
		t.Errorf("no rejection in:\n%s", envoy.Log())
	}
}

func TestAnotherUserRunsEnvoyFromAPrivateFolder(t *testing.T) {
	harness.RequireRoot(t)
	dir := t.TempDir()
	harness.Must(t, os.Chmod(dir, 0o700))
	harness.Must(t, os.Symlink(harness.Program(t, "envoy"), filepath.Join(dir, "envoy")))
	t.Setenv("ENVOY", filepath.Join(dir, "envoy"))
	envoy := harness.StartEnvoy(t, harness.EnvoyOptions{UID: 1337, Bootstrap: "{node: {id: a}}"})
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", envoy.PID())); !strings.Contains(string(status), "Uid:\t1337") {
		t.Errorf("Envoy does not run as 1337: %v\n%s", err, status)
	}
}

var sharedAPI = harness.Shared(func(t testing.TB) *harness.APIServer {
	return harness.StartAPIServer(t, harness.APIServerOptions{Audit: true})
})

func TestApplyWritesStatusAndIstioKinds(t *testing.T) {
	api := sharedAPI(t)
	const objects = `
{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}]}, status: {podIP: 10.0.0.1}}
---
{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: a}, spec: {hosts: [a.test], ports: [{name: http, number: 80}]}}`
	api.Apply(t, "fresh", objects)
	pod, err := api.Client.CoreV1().Pods("fresh").Get(t.Context(), "a", metav1.GetOptions{})
	if err != nil || pod.Status.PodIP != "10.0.0.1" {
		t.Fatalf("pod = %v, %v", pod, err)
	}
	api.Delete(t, "fresh", objects)
	harness.Eventually(t, "the deletion in the audit log", func() error {
		if !slices.ContainsFunc(api.AuditLog(t), func(e harness.AuditEvent) bool {
			return e.Verb == "delete" && e.ObjectRef.Resource == "serviceentries"
		}) {
			return fmt.Errorf("not among %d events", len(api.AuditLog(t)))
		}
		return nil
	})
}

func TestTokensPassReview(t *testing.T) {
	api := sharedAPI(t)
	audiences := []string{"istio-ca"}
	review, err := api.Client.AuthenticationV1().TokenReviews().Create(t.Context(), &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: api.Token(t, "default", "web", audiences...), Audiences: audiences},
	}, metav1.CreateOptions{})
	if err != nil || review.Status.User.Username != "system:serviceaccount:default:web" {
		t.Fatalf("review = %v, %v", review, err)
	}
}
