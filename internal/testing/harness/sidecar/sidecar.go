// Package sidecar starts a stock Envoy the way it runs in a cluster: in a pod whose traffic the
// product's own rules redirect to it. [Start] gives it no agent, and so no certificates.
package sidecar

import (
	"cmp"
	"net/netip"
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
	"github.com/fairway-mesh/fairway/internal/podnet/redirect"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// Options describe a sidecar.
type Options struct {
	XDS             string // plaintext, at an address that a pod can reach
	Name, Namespace string
	Pod             *harness.Pod // a new one by default
	IP              netip.Addr   // the one address that it states; the pod's IPv4 one by default
	Args            []string     // further flags of `fairway bootstrap envoy`, or of `fairway agent`
	AllowRejections bool
}

// A Sidecar is a running Envoy and its pod.
type Sidecar struct {
	*harness.Envoy
	Name string
	Pod  *harness.Pod
	// Status is the URL, inside the pod, of its agent if it has one.
	Status string
}

// Start returns once Envoy has its first configuration. The test fails if Envoy rejects any update.
func Start(t testing.TB, options Options) *Sidecar {
	t.Helper()
	pod := options.Pod
	if pod == nil {
		pod = harness.NewPod(t)
	}
	Redirect(t, pod)
	bootstrap := harness.Fairway(t, slices.Concat([]string{
		"bootstrap", "envoy", "--interception=REDIRECT", "--xds=" + options.XDS,
		"--name=" + options.Name, "--namespace=" + options.Namespace, "--ip=" + cmp.Or(options.IP, pod.IP).String(),
	}, options.Args)...)
	envoy := harness.StartEnvoy(t, harness.EnvoyOptions{Bootstrap: bootstrap, Pod: pod, UID: capture.ProxyUID, AllowRejections: options.AllowRejections})
	return &Sidecar{Envoy: envoy, Name: options.Name, Pod: pod}
}

// Redirect installs the rules of a sidecar pod that has no annotations, after any edits to their plan.
func Redirect(t testing.TB, pod *harness.Pod, edits ...func(*capture.SidecarPlan)) {
	t.Helper()
	plan, err := capture.ParseSidecar(nil)
	harness.Must(t, err)
	for _, edit := range edits {
		edit(&plan)
	}
	namespace, err := netns.Open(pod.Path())
	harness.Must(t, err)
	defer namespace.Close()
	harness.Must(t, redirect.Sidecar(plan).Install(namespace))
}

// Call makes a request as the pod's application would.
func (s *Sidecar) Call(request echo.Request) echo.Call {
	request.Dial = s.Pod.DialContext
	return request.Do
}
