package merger

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// A Client is the proxy for which a hostname is resolved.
type Client struct {
	Namespace string
	Cluster   string
	Imports   func(namespace, hostname string) bool // nil imports everything
}

func (c Client) sees(d *Definition, hostname string) bool {
	return d.reaches(c.Namespace) && (c.Imports == nil || c.Imports(d.Ref.Namespace, hostname))
}

// claims is what is known about a hostname, whoever the client is.
type claims struct {
	hostname     string
	definitions  []*Definition // the best first; if it is crowded, only the Kubernetes Services
	crowded      bool          // see crowded.go
	holder       *Definition   // the Kubernetes Service that reserves the name, if any
	listsPrivate bool          // see [Registry.listsPrivateAddress]
}

func (all claims) equal(other claims) bool {
	return all.holder == other.holder && all.listsPrivate == other.listsPrivate && all.crowded == other.crowded &&
		slices.Equal(all.definitions, other.definitions)
}

func (r *Registry) gatherClaims(c *incr.Ctx, hostname string) claims {
	all := claims{hostname: hostname, crowded: r.crowded.Get(c, hostname)}
	if all.crowded {
		all.definitions = r.ranked(c, r.byHostname.Get(c, hostname))
	} else {
		all.definitions = r.everyDefinition(c, hostname)
	}
	if len(all.definitions) > 0 && all.definitions[0].Kubernetes() {
		all.holder = all.definitions[0]
	} else {
		all.holder = r.globalHolder(c, hostname)
	}
	all.listsPrivate = r.listsPrivateAddress(c, all.definitions)
	return all
}

// listsPrivateAddress reports whether a ServiceEntry lists the ClusterIP of a Service that is in its
// namespace and is not public. Whether it gets that address then depends on the client's namespace.
func (r *Registry) listsPrivateAddress(c *incr.Ctx, definitions []*Definition) bool {
	return slices.ContainsFunc(definitions, func(d *Definition) bool {
		return d.Class == registry.ClassEntry && slices.ContainsFunc(d.Addresses, func(p netip.Prefix) bool {
			holder := r.AddressHolder(c, p.Addr(), r.options.LocalCluster)
			return holder != nil && holder.Ref.Namespace == d.Ref.Namespace && !holder.public
		})
	})
}

// Definitions returns every definition of a hostname, winners and losers, the best first.
// The caller must not modify the list.
func (r *Registry) Definitions(c *incr.Ctx, hostname string) []*Definition {
	all := r.claims.Get(c, hostname)
	if all.crowded {
		return r.everyDefinition(c, hostname)
	}
	return all.definitions
}

func (r *Registry) everyDefinition(c *incr.Ctx, hostname string) []*Definition {
	groups := []pmap.Map[*Definition]{r.byHostname.Get(c, hostname)}
	for namespace := range r.declaring.Get(c, hostname).Keys() {
		groups = append(groups, r.entries.Get(c, Declaration{namespace, hostname}))
	}
	return r.ranked(c, groups...)
}

// Resolve returns the service that owns a hostname for a client, or nil if the client has none.
// Clients with the same answer get the same pointer.
func (r *Registry) Resolve(c *incr.Ctx, hostname string, client Client) *Service {
	all := r.claims.Get(c, hostname)
	if len(all.definitions) == 0 && !all.crowded {
		return nil
	}
	if all.holder == nil {
		all.holder = r.localHolder(c, hostname, client.Namespace)
	}
	winners := r.winners(c, all, client)
	if len(winners) == 0 {
		return nil
	}
	key := serviceKey{
		Declaration: Declaration{winners[0].Ref.Namespace, hostname}, kubernetes: winners[0].Kubernetes(),
		members: memberList(winners), cluster: cmp.Or(client.Cluster, r.options.LocalCluster),
	}
	if all.listsPrivate || all.crowded && r.listsPrivateAddress(c, winners) {
		key.client = client.Namespace
	}
	return r.services.Get(c, key)
}

// Exceptions returns the namespaces whose clients may get another answer for a hostname, from
// Resolve, ResolveTarget or NameHolder, than a client of no namespace does. [AllNamespaces] stands for any.
func (r *Registry) Exceptions(c *incr.Ctx, hostname string) []string {
	all := r.claims.Get(c, hostname)
	isAlias := func(d *Definition) bool { return d.Resolution == registry.ResolveAlias }
	if all.listsPrivate || all.crowded || slices.ContainsFunc(all.definitions, isAlias) {
		return []string{AllNamespaces}
	}
	namespaces := r.localNamespaces(c, hostname)
	if len(all.definitions) == 1 && all.definitions[0].public && (all.holder == nil || all.holder == all.definitions[0]) {
		return namespaces
	}
	return append(namespaces, all.audiences()[1:]...)
}

// winners applies the precedence rule: it returns the definitions that make up the client's service.
func (r *Registry) winners(c *incr.Ctx, all claims, client Client) []*Definition {
	if len(all.definitions) > 0 && all.definitions[0] == all.holder && all.holder.reaches(client.Namespace) {
		if !client.sees(all.holder, all.hostname) {
			return nil // not imported, and no rival takes its place
		}
		return all.sameService()
	}
	if all.crowded {
		all.definitions = r.contenders(c, all, client)
	}

	var candidates []*Definition
	for _, d := range all.definitions {
		if client.sees(d, all.hostname) && (all.holder == nil || d.mayStandIn(all.holder, client.Namespace)) {
			candidates = append(candidates, d)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	lead := candidates[max(0, slices.IndexFunc(candidates, func(d *Definition) bool {
		return d.Class == registry.ClassEntry && d.Ref.Namespace == client.Namespace
	}))]
	return slices.DeleteFunc(candidates, func(d *Definition) bool { return d != lead && !d.MergesInto(lead) })
}

// sameService returns the best Kubernetes Service together with its copies in other clusters.
func (all claims) sameService() []*Definition {
	copies := min(1, len(all.definitions))
	for copies < len(all.definitions) && all.definitions[copies].Class == registry.ClassKubernetes {
		copies++
	}
	return all.definitions[:copies]
}

// MergesInto reports whether the definition is merged with lead, a better one of the same hostname.
func (d *Definition) MergesInto(lead *Definition) bool {
	return d.Class == registry.ClassEntry && d.Ref.Namespace == lead.Ref.Namespace &&
		d.Resolution == lead.Resolution && d.External == lead.External
}

// maxAliasChain bounds a chain of ExternalName Services, and so ends a loop.
const maxAliasChain = 8

// ResolveTarget returns the service that gets a client's traffic when a route or an alias names hostname,
// or nil. The client need not import a service that is named in this way.
func (r *Registry) ResolveTarget(c *incr.Ctx, hostname string, client Client) *Service {
	for range maxAliasChain {
		s := r.Resolve(c, hostname, client)
		if s == nil && client.Imports != nil {
			s = r.Resolve(c, hostname, Client{Namespace: client.Namespace, Cluster: client.Cluster})
		}
		if s == nil || s.Owner.Resolution != registry.ResolveAlias {
			return s
		}
		hostname = s.Owner.AliasFor
	}
	return nil
}

// WildcardOver returns the narrowest of the client's wildcard services that covers a hostname, or nil.
func (r *Registry) WildcardOver(c *incr.Ctx, hostname string, client Client) *Service {
	for {
		var more bool
		if _, hostname, more = strings.Cut(hostname, "."); !more {
			return nil
		}
		if s := r.Resolve(c, "*."+hostname, client); s != nil {
			return s
		}
	}
}
