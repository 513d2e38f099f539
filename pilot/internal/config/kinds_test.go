package config_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/pilot/internal/config"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
)

// decode reads an object of the namespace "shop" whose spec is given in YAML's flow style.
func decode(t testing.TB, kindName, spec string) (kinds.Kind, kinds.Object) {
	t.Helper()
	all := config.Kinds("cluster.local")
	kind := all[slices.IndexFunc(all, func(k kinds.Kind) bool { return k.Name == kindName })]
	documents, err := manifest.Parse("case.yaml", []byte("metadata: {name: case, namespace: shop}\nspec: {"+spec+"}"))
	if err != nil {
		t.Fatal(err)
	}
	object, err := kind.Decode(documents[0].JSON)
	if err != nil {
		t.Fatal(err)
	}
	return kind, object
}

// convert returns the rule, or nil, and each problem as its severity and field.
func convert(t *testing.T, kindName, spec string) (registry.Value, []string) {
	t.Helper()
	kind, object := decode(t, kindName, spec)
	value, problems := kind.Convert(object)
	var found []string
	for _, p := range problems {
		if p.Reason == "" || p.Remedy == "" {
			t.Errorf("%s: a reason or remedy is missing", p)
		}
		found = append(found, string(p.Severity)+" "+p.Field)
	}
	return value, found
}

// refusals maps a spec to the one field that makes it invalid.
type refusals map[string]string

// check puts each spec between before and after, and each field under path.
func (cases refusals) check(t *testing.T, kind, before, after, path string) {
	t.Helper()
	for spec, field := range cases {
		value, problems := convert(t, kind, before+spec+after)
		if want := []string{"invalid " + path + field}; value != nil || !slices.Equal(problems, want) {
			t.Errorf("%.200s: served: %t, problems: %q; want it left out with %q", spec, value != nil, problems, want)
		}
	}
}

// A rewrite is a spec, what is served in its place, and what is reported.
type rewrite struct {
	name, written, served string
	problems              []string
}

func checkRewrites[S proto.Message](t *testing.T, kind string, cases []rewrite) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			value, problems := convert(t, kind, c.written)
			if diff := cmp.Diff(c.problems, problems); diff != "" {
				t.Errorf("problems (-want +got):\n%s", diff)
			}
			if value == nil {
				t.Fatal("left out")
			}
			_, want := decode(t, kind, c.served)
			if diff := cmp.Diff(want.Spec, value.(*configstore.Object[S]).Spec.ProtoReflect().Interface(), protocmp.Transform()); diff != "" {
				t.Errorf("spec (-want +got):\n%s", diff)
			}
		})
	}
}

func TestOtherKindsAreReportedByName(t *testing.T) {
	for _, name := range []string{
		"EnvoyFilter", "WasmPlugin", "TrafficExtension", "WorkloadGroup",
	} {
		kind, object := decode(t, name, "anything: [1, {goes: here}]")
		value, problems := kind.Convert(object)
		if value != nil || len(problems) != 1 || problems[0].Severity != registry.Unsupported || problems[0].Value != name {
			t.Errorf("%s: value %v, problems %v; want only a report that names the kind", name, value, problems)
		}
	}
}

func TestSpellingsOfOneRuleAreEqual(t *testing.T) {
	short, _ := convert(t, "DestinationRule", "host: Cart")
	long, _ := convert(t, "DestinationRule", "host: cart.shop.svc.cluster.local.")
	other, _ := convert(t, "DestinationRule", "host: cart.shop")
	if !short.Equal(long) || short.Equal(other) {
		t.Errorf("equal to the full name: %t, to a name with a dot: %t; want true and false", short.Equal(long), short.Equal(other))
	}
}
