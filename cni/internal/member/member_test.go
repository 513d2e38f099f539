package member

import (
	"encoding/json"
	"errors"
	"testing"
)

func decode(t *testing.T, metadata, spec string) *Pod {
	t.Helper()
	pod := &Pod{Metadata: Metadata{Namespace: "shop", Name: "web"}}
	if err := json.Unmarshal([]byte(`{"metadata":{`+metadata+`},"spec":{`+spec+`}}`), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

const (
	injected = `"annotations":{"sidecar.istio.io/status":"{}"}`
	proxy    = `"initContainers":[{"name":"istio-proxy"}]`
)

func TestMode(t *testing.T) {
	scope := Scope{Namespace: "istio-system", ExcludeNamespaces: []string{"kube-system"}, Ambient: true}
	const undecided = Mode("up to the namespace")
	for name, c := range map[string]struct {
		metadata, spec string
		want           Mode
	}{
		"plain":                    {"", "", undecided},
		"labelled ambient":         {`"labels":{"istio.io/dataplane-mode":"ambient"}`, "", Ambient},
		"labelled none":            {`"labels":{"istio.io/dataplane-mode":"none"}`, "", Outside},
		"labelled otherwise":       {`"labels":{"istio.io/dataplane-mode":"nonsense"}`, "", undecided},
		"host network":             {injected, proxy + `,"hostNetwork":true`, Outside},
		"excluded namespace":       {`"namespace":"kube-system",` + injected, proxy, Outside},
		"Fairway's own":            {`"namespace":"istio-system","name":"ztunnel-x"`, "", Outside},
		"only named like its own":  {`"name":"fairway-node-x"`, "", undecided},
		"only beside its own":      {`"namespace":"istio-system"`, "", undecided},
		"static":                   {`"annotations":{"kubernetes.io/config.mirror":"1"}`, "", Outside},
		"native sidecar":           {injected, proxy, Sidecar},
		"classic sidecar":          {injected, `"containers":[{"name":"app"},{"name":"istio-proxy","args":["proxy","sidecar"]}]`, Sidecar},
		"sidecar labelled ambient": {injected + `,"labels":{"istio.io/dataplane-mode":"ambient"}`, proxy, Sidecar},
		"proxy but not injected":   {"", proxy, undecided},
		"annotation but no proxy":  {injected, "", undecided},
		"gateway":                  {injected, `"containers":[{"name":"istio-proxy","args":["proxy","router"]}]`, Outside},
		"brings its own rules":     {injected, proxy + `,"containers":[{"name":"istio-init"}]`, Outside},
		"proxyless":                {injected, `"containers":[{"name":"istio-proxy","env":[{"name":"DISABLE_ENVOY","value":"true"}]}]`, Outside},
		"interception NONE":        {`"annotations":{"sidecar.istio.io/status":"","sidecar.istio.io/interceptionMode":"NONE"}`, proxy, Outside},
		"opted out":                {`"annotations":{"sidecar.istio.io/status":"","sidecar.istio.io/inject":"false"}`, proxy, Outside},
		"injected despite a label": {`"labels":{"sidecar.istio.io/inject":"0"},` + injected, proxy, Sidecar},
		"empty label beats annotation": {
			`"labels":{"sidecar.istio.io/inject":""},"annotations":{"sidecar.istio.io/status":"","sidecar.istio.io/inject":"false"}`, proxy, Sidecar,
		},
		"label beats annotation": {
			`"labels":{"sidecar.istio.io/inject":"true"},"annotations":{"sidecar.istio.io/status":"","sidecar.istio.io/inject":"false"}`, proxy, Sidecar,
		},
	} {
		for label, fallback := range map[string]Mode{"ambient": Ambient, "": Outside} {
			want := c.want
			if want == undecided {
				want = fallback
			}
			got, err := scope.Mode(decode(t, c.metadata, c.spec), func() (map[string]string, error) {
				if c.want != undecided {
					return nil, errors.New("the namespace was asked for")
				}
				return map[string]string{"istio.io/dataplane-mode": label}, nil
			})
			if got != want || err != nil {
				t.Errorf("%s, in a namespace labelled %q: got %q, %v; want %q", name, label, got, err, want)
			}
		}
	}
}

func TestUnknownNamespaceIsNotOutside(t *testing.T) {
	away := errors.New("away")
	if mode, err := (Scope{Ambient: true}).Mode(decode(t, "", ""), func() (map[string]string, error) { return nil, away }); !errors.Is(err, away) {
		t.Errorf("got %q, %v", mode, err)
	}
}

func TestSidecarPlanFollowsTheProxyContainer(t *testing.T) {
	plan, err := SidecarPlan(decode(t, injected,
		`"containers":[{"name":"istio-proxy","securityContext":{"runAsUser":1000,"runAsGroup":0},"env":[{"name":"ISTIO_META_DNS_CAPTURE","value":"true"}]}]`))
	// Exempting group 0 would exempt most applications.
	if err != nil || plan.UID != 1000 || plan.GID != 1337 || !plan.DNS {
		t.Errorf("got %+v, %v", plan, err)
	}
}
