package migration

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config"
	"github.com/fairway-mesh/fairway/registry"
)

// Overlay gives the cluster the namespaces and the config objects of some files, as far as their labels go.
// revisions has the label of each config object that has one. Call [Cluster.Records] first.
func (c *Cluster) Overlay(written []registry.Record, revisions map[registry.Ref]string) {
	known := config.Kinds(defaultDomain)
	type key struct {
		group string
		ref   registry.Ref
	}
	replaced := map[key]bool{}
	var added []object
	for _, record := range written {
		if namespace, ok := record.Value.(*registry.Namespace); ok {
			c.namespaces[record.Ref.Name] = namespace.Labels
		}
		at := slices.IndexFunc(known, func(k kinds.Kind) bool { return k.RefKind() == record.Ref.Kind })
		if at < 0 {
			continue
		}
		o := object{
			ref:   registry.Ref{Kind: known[at].Name, Namespace: record.Ref.Namespace, Name: record.Ref.Name},
			group: known[at].Group, plural: known[at].Plural, known: true, revision: revisions[record.Ref],
		}
		// Who deploys a Gateway is judged by what runs.
		if !o.isGateway() && !known[at].ClusterScoped {
			replaced[key{o.group, o.ref}], added = true, append(added, o)
		}
	}
	c.objects = append(slices.DeleteFunc(c.objects, func(o object) bool { return replaced[key{o.group, o.ref}] }), added...)
}
