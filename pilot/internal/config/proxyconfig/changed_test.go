package proxyconfig

import (
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

func TestAChangeConcernsItsNamespaceUnlessThatIsTheRoot(t *testing.T) {
	with := func(c Catalog, namespace string) Catalog {
		c.byNamespace = c.byNamespace.With(namespace, pmap.Map[*Object]{}.With("one", new(Object)))
		return c
	}
	empty := Catalog{Config: &meshconfig.Config{RootNamespace: "root"}}
	before := with(empty, "bank")
	for name, c := range map[string]struct {
		now        Catalog
		namespaces []string
		everywhere bool
	}{
		"nothing":           {before, nil, false},
		"one is added":      {with(before, "shop"), []string{"shop"}, false},
		"one is removed":    {empty, []string{"bank"}, false},
		"one in the root":   {with(before, "root"), nil, true},
		"a new mesh config": {Catalog{new(meshconfig.Config), before.byNamespace}, nil, true},
	} {
		if namespaces, everywhere := c.now.ChangedSince(before); !slices.Equal(namespaces, c.namespaces) || everywhere != c.everywhere {
			t.Errorf("%s: it concerns %q, and everywhere is %t", name, namespaces, everywhere)
		}
	}
}
