package config_test

import (
	"os"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/pilot/internal/config"
)

// A chartGroup is what the chart's permissions and webhook rules say of one API group.
type chartGroup struct {
	Read      []string `json:"read"`
	Validated []string `json:"validated,omitempty"`
	Warned    []string `json:"warned,omitempty"`
}

func TestTheChartsKindsAreInStepWithTheTable(t *testing.T) {
	const path = "../../../manifests/fairway/files/kinds.yaml"
	groups := map[string]chartGroup{}
	for _, kind := range config.Kinds("cluster.local") {
		group := groups[kind.Group]
		group.Read = append(group.Read, kind.Plural)
		if kind.AlwaysAdmitted {
			group.Warned = append(group.Warned, kind.Plural)
		} else {
			group.Validated = append(group.Validated, kind.Plural)
		}
		groups[kind.Group] = group
	}
	listed, err := yaml.Marshal(groups)
	if err != nil {
		t.Fatal(err)
	}
	want := "# Written by `make manifests` from the control plane's table of kinds. Do not edit.\n" + string(listed)
	if golden.Updating() {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Error("the chart's files/kinds.yaml is out of date: run `make manifests`")
	}
}
