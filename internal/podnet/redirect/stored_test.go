package redirect

import (
	"testing"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestRulesOfTheLastReleaseAreRecognisedAndLeftInPlace(t *testing.T) {
	for name, r := range map[string]Redirection{"sidecar.nft": sidecar(t, nil, true), "ambient.nft": Ambient(capture.AmbientPlan{DNS: true})} {
		pod := harness.NewPod(t)
		harness.Nft(t, pod, "--file", harness.StoredPath(t, name))
		ns, before := open(t, pod), harness.Nft(t, pod, "--stateless", "--handle", "list", "ruleset")
		harness.Must(t, r.Install(ns))
		if after := harness.Nft(t, pod, "--stateless", "--handle", "list", "ruleset"); after != before {
			t.Errorf("%s was rewritten from\n%s\nto\n%s", name, before, after)
		}
		harness.Must(t, r.Remove(ns))
		if left := harness.Nft(t, pod, "list", "ruleset"); left != "" {
			t.Errorf("of %s, this is left:\n%s", name, left)
		}
	}
}
