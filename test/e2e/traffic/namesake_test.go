package traffic

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

func TestPoliciesOfOneNameFromTwoSourcesBothHold(t *testing.T) {
	harness.RequirePrivateNetwork(t)
	cluster := harness.StartAPIServer(t, harness.APIServerOptions{})
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, `{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: closed},
		spec: {action: DENY, rules: [`+asking("paths: [/by-cluster]")+`]}}`)
	m := startMeshOn(t, cluster, closedMesh)
	m.write(t, namespace, policy("{action: DENY, rules: ["+asking("paths: [/by-file]")+"]}").named("closed"))

	pod := m.start(t, sidecar.Options{Name: "server", Namespace: namespace}).Pod
	address := harness.HostPort(pod.IP, httpPort)
	harness.StartBackend(t, harness.BackendOptions{Name: "server", Address: address, Pod: pod})
	reaches(t, echo.Request{Address: address}.Do, "server")
	for _, path := range []string{"/by-file", "/by-cluster"} {
		harness.Eventually(t, path+" to be denied", func() error {
			_, err := echo.Request{Address: address, Path: path}.Do(t.Context())
			if response, ok := errors.AsType[*echo.StatusError](err); !ok || response.Code != http.StatusForbidden {
				return fmt.Errorf("its error is %v", err) //nolint:errorlint // It may be nil.
			}
			return nil
		})
	}
	answers(t, echo.Request{Address: address, Path: "/by-file"}.Do, http.StatusForbidden)
}
