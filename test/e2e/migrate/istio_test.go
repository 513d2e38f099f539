package migrate_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// installIstio installs Istio's own charts, with the settings of testdata/istio.yaml.
func installIstio(t *testing.T, istiodFlags string) (u user, charts string) {
	charts = harness.IstioFile(t, "manifests/charts")
	values, err := filepath.Abs("testdata/istiod-values.yaml")
	harness.Must(t, err)
	u = startCluster(t, harness.APIServerOptions{WithoutIstioCRDs: true})
	u.expect(t, "helm install istio-base "+charts+"/base -n istio-system --create-namespace && kubectl wait crd --all --for=condition=Established", 0)
	u.applyWorkloads(t)
	u.expect(t, "helm install istiod "+charts+"/istio-control/istio-discovery -n istio-system -f "+values+" "+istiodFlags, 0)
	return u, charts
}

func news(f findings) []string {
	return slices.DeleteFunc(f.setup(), func(line string) bool { return slices.Contains(beforeTheMove, line) })
}

func TestIstiosOwnCharts(t *testing.T) {
	u, charts := installIstio(t, "")
	u.expect(t, "helm install istio-cni "+charts+"/istio-cni -n kube-system --set cniBinDir=/usr/lib/cni", 0)
	u.check(t, 1).wantSetup(t, beforeTheMove)
	u.expect(t, "helm install istio-egress "+charts+"/gateway -n istio-system", 0)
	if others := news(u.check(t, 1)); !slices.Equal(others, []string{"default-labels in istio-egress"}) {
		t.Errorf("the gateway chart adds %q", others)
	}
	u.move(t)
	u.expect(t, "kubectl get -n shop authorizationpolicy/no-reports", 0)
}

func TestIstiosAmbientProfile(t *testing.T) {
	u, charts := installIstio(t, "--set profile=ambient")
	u.expect(t, "helm install istio-cni "+charts+"/istio-cni -n istio-system --set profile=ambient && helm install ztunnel "+charts+"/ztunnel -n istio-system", 0)
	if others := news(u.check(t, 1)); !slices.Equal(others, []string{"security: ambient in media", "security: ambient in ztunnel"}) {
		t.Errorf("the profile adds %q", others)
	}
	u.move(t)
	u.expect(t, "kubectl get -n istio-system daemonset/ztunnel -o yaml", 0, "part-of: fairway")
}

func TestARunningIstiod(t *testing.T) {
	harness.Peer(t, "istiod")
	u, _ := installIstio(t, "--set env.SHARED_MESH_CONFIG=shared --set meshConfig.trustDomainAliases={own.example}")
	u.Apply(t, system, `
apiVersion: v1
kind: ConfigMap
metadata: {name: shared}
data:
  mesh: |
    {trustDomain: loses.example, trustDomainAliases: [a.example], connect_timeout: 3s, defaultConfig: {concurrency: 3}, fieldOfALaterIstio: 1}`)
	istiod := harness.StartIstiod(t, []string{"INJECT_ENABLED=true", "SHARED_MESH_CONFIG=shared", "REVISION=default"}, "--kubeconfig="+u.Kubeconfig, "--namespace="+system)

	t.Run("the values hold what it has in force", func(t *testing.T) {
		type settings struct {
			TrustDomain, RootNamespace, ConnectTimeout string
			TrustDomainAliases                         []string
			DefaultConfig                              struct{ Concurrency int }
		}
		var theirs settings
		var ours struct{ MeshConfig settings }
		inForce, err := harness.Get("http://" + istiod.HTTP + "/debug/mesh")
		harness.Must(t, err)
		harness.Must(t, yaml.Unmarshal([]byte(inForce), &theirs))
		harness.Must(t, yaml.Unmarshal([]byte(u.expect(t, "fairway migrate -o values", 0)), &ours))
		if diff := cmp.Diff(theirs, ours.MeshConfig); diff != "" || theirs.ConnectTimeout != "3s" {
			t.Errorf("istiod has %+v:\n%s", theirs, diff)
		}
		u.expect(t, "fairway check", 1, "fieldOfALaterIstio")
	})

	// From here on it is an istiod that runs elsewhere.
	u.expect(t, "kubectl delete mutatingwebhookconfiguration,validatingwebhookconfiguration --all && kubectl delete -n istio-system deployment/istiod", 0)
	t.Run("its Lease shows it", func(t *testing.T) {
		harness.Eventually(t, "istiod to hold a Lease", func() error {
			_, _, err := u.shell(t, "kubectl get -n istio-system lease/istio-gateway-status-leader-default")
			return err
		})
		u.expect(t, "fairway check", 1, "istiod in istio-system, revision default", "corp.example", "no Deployment of it was found")
	})
	t.Run("what it adds to a pod is not taken for the pod's own", func(t *testing.T) {
		u.Apply(t, "shop", injectedBy(t, istiod, "plain", `{}`))
		u.Apply(t, "shop", injectedBy(t, istiod, "picky", `{"sidecar.istio.io/statsInclusionPrefixes": "cluster"}`))
		var found []string
		for _, line := range u.check(t, 1).setup() {
			if strings.HasSuffix(line, "plain") || strings.HasSuffix(line, "picky") {
				found = append(found, line)
			}
		}
		if want := []string{"security: not-restarted in picky", "security: not-restarted in plain", "pod-setting in picky"}; !slices.Equal(found, want) {
			t.Errorf("found %q, want %q", found, want)
		}
	})
}

// injectedBy returns a pod as istiod's webhook leaves it.
func injectedBy(t *testing.T, istiod *harness.Istiod, name, annotations string) string {
	pod := `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "` + name + `", "namespace": "shop", "annotations": ` + annotations + `},
		"spec": {"serviceAccountName": "default", "containers": [{"name": "app", "image": "app"}]}}`
	review := `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "namespace": "shop", "object": ` + pod + `}}`
	response, err := http.Post("http://"+istiod.HTTP+"/inject", "application/json", bytes.NewBufferString(review))
	harness.Must(t, err)
	defer response.Body.Close()
	var answer struct{ Response struct{ Patch []byte } }
	harness.Must(t, json.NewDecoder(response.Body).Decode(&answer))
	patch, err := jsonpatch.DecodePatch(answer.Response.Patch)
	harness.Must(t, err)
	injected, err := patch.Apply([]byte(pod))
	harness.Must(t, err)
	return string(injected)
}
