package proxyconfig

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxysettings"
	"github.com/fairway-mesh/fairway/registry"
)

// A Catalog is all that a mesh says about starting proxies. It never changes, so a pod can be injected
// without waiting for the graph. The zero Catalog says nothing.
type Catalog struct {
	Config      *meshconfig.Config
	byNamespace objectsByNamespace
}

type objectsByNamespace = pmap.Map[pmap.Map[*Object]]

// CatalogOf returns a store's present one.
func CatalogOf(c *incr.Ctx, s *configstore.Store) Catalog {
	return Catalog{s.Config, selected.Get(c, s, struct{}{})}
}

type selectedSpec = incr.FoldSpec[struct{}, *Object, *Object, objectsByNamespace]

var selected = configstore.NewFold(func(s *configstore.Store) selectedSpec {
	return selectedSpec{
		Items: func(c *incr.Ctx, _ struct{}) []pmap.Map[*Object] {
			return []pmap.Map[*Object]{configstore.All[Spec](c, s)}
		},
		Map: func(c *incr.Ctx, _ struct{}, _ string, o *Object) *Object {
			if !s.Registry.Selected(c, o.Ref) {
				return nil
			}
			return o
		},
		Equal: incr.Same[*Object],
		Reducer: func(struct{}) func([]incr.Delta[*Object]) objectsByNamespace {
			var groups incr.Groups[*Object]
			return func(deltas []incr.Delta[*Object]) objectsByNamespace {
				for _, d := range deltas {
					groups.Move(d.ID, d.New, namespaceOf(d.Old), nil)
					groups.Move(d.ID, d.New, nil, namespaceOf(d.New))
				}
				return groups.Map()
			}
		},
	}
})

func namespaceOf(o *Object) []string {
	if o == nil {
		return nil
	}
	return []string{o.Namespace}
}

// ChangedSince returns the namespaces whose pods may get other levels than before, or else that any may.
func (c Catalog) ChangedSince(before Catalog) (namespaces []string, everywhere bool) {
	if c.Config != before.Config {
		return nil, true
	}
	for change := range pmap.Diff(before.byNamespace, c.byNamespace) {
		if change.Key == c.Config.RootNamespace {
			return nil, true
		}
		namespaces = append(namespaces, change.Key)
	}
	return namespaces, false
}

// For returns the levels of a pod. Of several objects on one level, the oldest counts.
func (c Catalog) For(namespace string, podLabels registry.Labels) proxysettings.Levels {
	if c.Config == nil {
		return proxysettings.Levels{}
	}
	forAll := func(selector registry.Labels) bool { return len(selector) == 0 }
	forPod := func(selector registry.Labels) bool {
		return len(selector) > 0 && labels.ValidatedSetSelector(selector).Matches(labels.Set(podLabels))
	}
	return proxysettings.Levels{
		Inherited: c.oldest(namespace, forAll).Over(c.oldest(c.Config.RootNamespace, forAll)).Over(c.Config.Proxy),
		Selected:  c.oldest(namespace, forPod),
	}
}

func (c Catalog) oldest(namespace string, applies func(selector registry.Labels) bool) proxysettings.Settings {
	var oldest *Object
	objects, _ := c.byNamespace.Get(namespace)
	for _, o := range objects.All() {
		if applies(o.Spec.Selector) && (oldest == nil || o.CompareAge(oldest) < 0) {
			oldest = o
		}
	}
	if oldest == nil {
		return proxysettings.Settings{}
	}
	return oldest.Spec.Settings
}
