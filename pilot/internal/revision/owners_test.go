package revision

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

func TestEachObjectHasOneWriter(t *testing.T) {
	plain, old, canary := Identity{}, Identity{"old", []string{"prod"}}, Identity{Revision: "canary"}
	istiod := []Identity{{Revision: Default}, {Revision: "1-24"}}
	for name, c := range map[string]struct {
		installed        Installed
		namespace, label string // the namespace's label, and the object's
		writer           string
		claim            Claim
	}{
		"no label: the default, though younger": {Installed{Fairways: []Identity{canary, plain}}, "", "", Default, ByDefault},
		"no label and no default: the oldest":   {Installed{Fairways: []Identity{old, canary}}, "", "", "old", ByDefault},
		"the tag default":                       {Installed{Fairways: []Identity{old, {"new", []string{Default}}}}, "", "", "new", ByDefault},
		"the namespace's label":                 {Installed{Fairways: []Identity{plain, canary}}, "canary", "", "canary", ByLabel},
		"the object's outranks it":              {Installed{Fairways: []Identity{canary, old}}, "canary", "prod", "old", ByLabel},
		"a tag that is moving stays":            {Installed{Fairways: []Identity{old, {"new", []string{"prod"}}}}, "prod", "", "old", ByLabel},
		"a name that nobody has":                {Installed{Fairways: []Identity{plain, canary}}, "typo", "", Default, ByDefault},
		"istiod's name":                         {Installed{[]Identity{old, canary}, istiod}, "1-24", "", "old", ByDefault},
		"a name that istiod has too":            {Installed{[]Identity{plain}, istiod}, Default, "", Default, ByDefault},
	} {
		var namespaces pmap.Map[string]
		if c.namespace != "" {
			namespaces = namespaces.With("shop", c.namespace)
		}
		for _, self := range c.installed.Fairways {
			want := None
			if self.Name() == c.writer {
				want = c.claim
			}
			if got := (Owners{Self: self, Installed: &c.installed, Namespaces: namespaces}).Claim("shop", c.label); got != want {
				t.Errorf("%s: %s has the claim %d, want %d", name, self.Name(), got, want)
			}
		}
	}
}

func TestARevisionTakesNothingBeforeItsWebhookIsInstalled(t *testing.T) {
	owners := Owners{Self: Identity{Revision: "canary"}, Installed: &Installed{Fairways: []Identity{{Revision: "old"}}}}
	if owners.Primary() {
		t.Error("it is primary beside an installed one")
	}
	if owners.Installed = nil; !owners.Primary() {
		t.Error("it is not primary when alone")
	}
}

func TestReadTellsFairwaysFromIstiodsAndOrdersByAge(t *testing.T) {
	configuration := func(created int64, labels map[string]string, tags string) registrationv1.MutatingWebhookConfiguration {
		return registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{
			CreationTimestamp: metav1.NewTime(time.Unix(created, 0)), Labels: labels, Annotations: map[string]string{tagsAnnotation: tags},
		}}
	}
	got := Read([]registrationv1.MutatingWebhookConfiguration{
		configuration(2, map[string]string{Label: "a", partOfLabel: "fairway"}, "prod,default"),
		configuration(1, map[string]string{Label: "b", partOfLabel: "fairway"}, "test"),
		configuration(1, map[string]string{Label: "1-24", partOfLabel: "istio", istioTagLabel: "stable"}, ""),
	})
	want := &Installed{[]Identity{{"b", []string{"test"}}, {"a", []string{"prod", Default}}}, []Identity{{"1-24", []string{"stable"}}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestANamespaceIsStrandedByTheLabelThatCounts(t *testing.T) {
	canary := Identity{Revision: "canary"}
	alone, withDefault := &Installed{Fairways: []Identity{canary}}, &Installed{Fairways: []Identity{canary}, Istiods: []Identity{{Revision: Default}}}
	for name, c := range map[string]struct {
		labels    registry.Labels
		installed *Installed
		want      []Stranded
	}{
		"no label":                  {nil, alone, nil},
		"a name that is installed":  {registry.Labels{Label: "canary"}, alone, nil},
		"a name that nobody has":    {registry.Labels{Label: "gone"}, withDefault, []Stranded{{"shop", "gone"}}},
		"enabled outranks it":       {registry.Labels{Label: "gone", InjectionLabel: "enabled"}, withDefault, nil},
		"disabled outranks it":      {registry.Labels{Label: "gone", InjectionLabel: "disabled"}, alone, nil},
		"enabled with no default":   {registry.Labels{Label: "canary", InjectionLabel: "enabled"}, alone, []Stranded{{"shop", Default}}},
		"the others cannot be seen": {registry.Labels{Label: "gone"}, nil, nil},
	} {
		graph := new(incr.Graph)
		in := NewInputs(graph, canary, "west")
		in.Put(registry.Ref{Source: "west", Kind: registry.KindNamespace, Name: "shop"}, &registry.Namespace{Labels: c.labels})
		if c.installed != nil {
			in.Put(c.installed.Record().Ref, c.installed)
		}
		graph.Settle()
		graph.Query(func(ctx *incr.Ctx) {
			if got := in.Stranded(ctx); !slices.Equal(got, c.want) {
				t.Errorf("%s: got %v, want %v", name, got, c.want)
			}
		})
	}
}

func TestANameChoosesTheFairwayWithAllItsTags(t *testing.T) {
	old, next := Identity{"old", []string{"prod"}}, Identity{"next", []string{Default}}
	for _, c := range []struct {
		installed *Installed
		name      string
		want      Identity
	}{
		{nil, "", Identity{}},
		{nil, "prod", Identity{Revision: "prod"}},
		{&Installed{Fairways: []Identity{old}}, "", old},
		{&Installed{Fairways: []Identity{old}}, "planned", Identity{Revision: "planned"}},
		{&Installed{Fairways: []Identity{old, next}}, "", next},
		{&Installed{Fairways: []Identity{old, next}}, "prod", old},
	} {
		if got := c.installed.Choose(c.name); !cmp.Equal(got, c.want) {
			t.Errorf("%q among %v: got %v, want %v", c.name, c.installed, got, c.want)
		}
	}
}

func TestAReassignmentCoversOnlyWhatMayHaveChangedHands(t *testing.T) {
	canary := Identity{"canary", []string{"next"}}
	before := Owners{Self: canary, Installed: &Installed{Fairways: []Identity{{}, canary}}, Namespaces: pmap.Map[string]{}.With("shop", "canary")}
	label := func(namespace, value string) func(*Owners) {
		return func(o *Owners) { o.Namespaces = o.Namespaces.With(namespace, value) }
	}
	for name, c := range map[string]struct {
		edit func(*Owners)
		want Reassignment
	}{
		"a namespace is given to it":  {label("bank", "canary"), Reassignment{Namespaces: []string{"bank"}}},
		"one is given to another":     {label("shop", Default), Reassignment{Namespaces: []string{"shop"}}},
		"one loses its label":         {func(o *Owners) { o.Namespaces = o.Namespaces.Without("shop") }, Reassignment{Namespaces: []string{"shop"}}},
		"one names it by a tag":       {label("shop", "next"), Reassignment{}},
		"one stays with another":      {label("bank", Default), Reassignment{}},
		"the same ones are installed": {func(o *Owners) { o.Installed = new(*o.Installed) }, Reassignment{}},
		"the default is uninstalled":  {func(o *Owners) { o.Installed = &Installed{Fairways: []Identity{canary}} }, Reassignment{Everywhere: true}},
		"an istiod starts":            {func(o *Owners) { o.IstiodRuns = true }, Reassignment{Everywhere: true}},
		"it has other tags":           {func(o *Owners) { o.Self.Tags = nil }, Reassignment{Everywhere: true}},
	} {
		now := before
		c.edit(&now)
		if diff := cmp.Diff(c.want, now.ReassignedSince(before)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
