package manifests

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestInjectionFollowsIstiosLabelsAndSparesFairway(t *testing.T) {
	webhooksOf := func(name string, args ...string) []admissionv1.MutatingWebhook {
		return render[*admissionv1.MutatingWebhookConfiguration](t, append(args, "--namespace=mesh")...)[name].Webhooks
	}
	canary := webhooksOf("fairway-canary", "--set=revision=canary,revisionTags={prod}")
	matches := func(selector *metav1.LabelSelector, set string) bool {
		compiled, err := metav1.LabelSelectorAsSelector(selector)
		harness.Must(t, err)
		parsed, err := labels.ConvertSelectorToLabelsMap(set)
		harness.Must(t, err)
		return compiled.Matches(parsed)
	}
	const enabled, asks, declines = ",istio-injection=enabled", "sidecar.istio.io/inject=true", "sidecar.istio.io/inject=false"
	const rev, gateway = "istio.io/rev=", asks + ",istio=ingress"
	for _, stable := range [][]admissionv1.MutatingWebhook{
		webhooksOf("fairway"), webhooksOf("fairway-1-2", "--set=revision=1-2,revisionTags={default}"),
	} {
		for _, c := range []struct{ namespace, pod, want string }{
			{"shop", "", ""},
			{"shop", asks, "stable"},
			{"shop" + enabled, "", "stable"},
			{"shop" + enabled, asks, "stable"},
			{"shop" + enabled, declines, ""},
			{"shop,istio-injection=disabled", asks, ""},
			{"mesh" + enabled, "", ""},
			{"mesh", asks, ""},
			{"mesh", gateway, "stable"},
			{"shop", gateway, "stable"},
			{"kube-system" + enabled, asks, ""},

			{"shop," + rev + "default", "", "stable"},
			{"shop," + rev + "canary", "", "canary"},
			{"shop," + rev + "prod", asks, "canary"},
			{"shop," + rev + "prod", declines, ""},
			{"shop," + rev + "istiod", asks, ""},
			{"shop," + rev + "canary" + enabled, "", "stable"},
			{"shop," + rev + "canary,istio-injection=disabled", "", ""},
			{"shop," + rev + "default", rev + "canary", "stable"},
			{"shop", rev + "canary", "canary"},
			{"shop", asks + "," + rev + "prod", "canary"},
			{"shop", asks + "," + rev + "istiod", ""},
			{"mesh," + rev + "canary", "", ""},
			{"mesh," + rev + "canary", gateway, "canary"},
			{"mesh", gateway + "," + rev + "canary", "canary"},
			{"kube-system," + rev + "canary", "", ""},
		} {
			var called []string
			for name, webhooks := range map[string][]admissionv1.MutatingWebhook{"stable": stable, "canary": canary} {
				for _, webhook := range webhooks {
					if matches(webhook.NamespaceSelector, corev1.LabelMetadataName+"="+c.namespace) && matches(webhook.ObjectSelector, c.pod) {
						called = append(called, name)
					}
				}
			}
			if got := strings.Join(called, " and "); got != c.want {
				t.Errorf("namespace %q, pod %q: injected by %q, want %q", c.namespace, c.pod, got, c.want)
			}
		}
	}
}

func TestTwoRevisionsHaveNoNameInCommon(t *testing.T) {
	stable := render[metav1.Object](t)
	for name := range render[metav1.Object](t, "--set=revision=canary,node.enabled=false") {
		if stable[name] != nil {
			t.Errorf("both have an object named %s", name)
		}
	}
}

func TestARetiredRevisionKeepsWhatServesAll(t *testing.T) {
	const retired = "--set=controlPlane.enabled=false,ztunnel.enabled=true,ztunnel.revision=next"
	names := slices.Sorted(maps.Keys(render[metav1.Object](t, retired)))
	if want := []string{"fairway-cni", "fairway-critical-pods", "fairway-node", "ztunnel"}; !slices.Equal(names, want) {
		t.Errorf("it keeps %v, want %v", names, want)
	}
	env := render[*appsv1.DaemonSet](t, retired)["ztunnel"].Spec.Template.Spec.Containers[0].Env
	if want := (corev1.EnvVar{Name: "XDS_ADDRESS", Value: "fairway-next.istio-system.svc:15012"}); !slices.Contains(env, want) {
		t.Errorf("ztunnel has %v", env)
	}
}

// With --reuse-values the last release's defaults take the place of this chart's.
func TestTheLastReleasesValuesAloneGiveAWholeInstallation(t *testing.T) {
	want := slices.Sorted(maps.Keys(render[metav1.Object](t)))
	copied := t.TempDir()
	harness.Must(t, os.CopyFS(filepath.Join(copied, "fairway"), os.DirFS("fairway")))
	harness.Must(t, os.WriteFile(filepath.Join(copied, "fairway", "values.yaml"), harness.Stored(t, "values.yaml"), 0o600))
	t.Chdir(copied)
	if got := slices.Sorted(maps.Keys(render[metav1.Object](t))); !slices.Equal(got, want) {
		t.Errorf("it has %v, want %v", got, want)
	}
	for _, set := range []string{"--set=ingressGateway.enabled=true", "--set=ingressGateway.enabled=true,ingressGateway.service.type=NodePort"} {
		if _, err := template(t, set); err == nil || !strings.Contains(err.Error(), "--reset-then-reuse-values") {
			t.Errorf("%s without the other defaults: %v", set, err)
		}
	}
	agent := render[*appsv1.DaemonSet](t)["fairway-node"].Spec.Template.Spec.Containers[0]
	for _, arg := range slices.Concat(controlPlane(t).Containers[0].Args, agent.Args) {
		if strings.HasSuffix(arg, "=") && arg != "--grpcAddr=" && arg != "--imagePullSecrets=" {
			t.Errorf("%s has no value", arg)
		}
	}
}
