package merger

import (
	"iter"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// A hostname is crowded when more than fewNamespaces have entries for it, as when every team declares
// the same external API. The precedence rule is the same, but it is given only the entries that
// can win for the client, so that one namespace's edit does not reach the others' clients.
const fewNamespaces = 16

// An export stands for the entries of a hostname that are exported to one namespace, or to all.
type export struct{ hostname, to string }

func (r *Registry) exportedTo(c *incr.Ctx, key export) []pmap.Map[*Definition] {
	return []pmap.Map[*Definition]{r.byExport.Get(c, key)}
}

func (r *Registry) entriesIn(c *incr.Ctx, namespace, hostname string) []*Definition {
	return r.ranked(c, r.entries.Get(c, Declaration{namespace, hostname}))
}

// contenders returns the entries of a crowded hostname that can win it for a client, the best first.
func (r *Registry) contenders(c *incr.Ctx, all claims, client Client) []*Definition {
	hostname := all.hostname
	if all.holder != nil {
		return r.entriesIn(c, all.holder.Ref.Namespace, hostname)
	}
	own := r.entriesIn(c, client.Namespace, hostname)
	if slices.ContainsFunc(own, func(d *Definition) bool { return d.Class == registry.ClassEntry && client.sees(d, hostname) }) {
		return own
	}
	toClient, toAll := export{hostname, client.Namespace}, export{hostname, AllNamespaces}
	switch best := better(r.bestExported.Get(c, toClient), r.bestExported.Get(c, toAll)); {
	case best == nil:
		return nil
	case client.sees(best, hostname):
		return r.entriesIn(c, best.Ref.Namespace, hostname)
	}
	return r.ranked(c, r.byExport.Get(c, toClient), r.byExport.Get(c, toAll)) // its Sidecar may import a later one
}

// narrowed returns claims that hold all of one namespace's definitions, and perhaps others.
func (r *Registry) narrowed(c *incr.Ctx, all claims, namespace string) claims {
	if all.crowded {
		all.definitions = slices.Concat(all.definitions, r.entriesIn(c, namespace, all.hostname))
	}
	return all
}

// everyAudience yields the namespaces that any entry of a hostname reaches by name or is in, some
// perhaps twice. It reads only as many entries as the caller needs.
func (r *Registry) everyAudience(c *incr.Ctx, hostname string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for namespace := range r.declaring.Get(c, hostname).Keys() {
			for _, audience := range (claims{definitions: r.entriesIn(c, namespace, hostname)}).audiences()[1:] {
				if !yield(audience) {
					return
				}
			}
		}
	}
}
