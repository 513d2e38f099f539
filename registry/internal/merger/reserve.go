package merger

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
)

// A Kubernetes Service reserves its hostname, its short names, its pods' names if it is headless,
// and its ClusterIPs: everywhere, even for clients that cannot see it. This file finds the holder.

// NameHolder returns the Kubernetes Service that reserves a name for clients of a namespace, or nil.
func (r *Registry) NameHolder(c *incr.Ctx, name, namespace string) *Definition {
	if holder := r.claims.Get(c, name).holder; holder != nil {
		return holder
	}
	return r.localHolder(c, name, namespace)
}

// globalHolder finds the holder of a name that means the same in every namespace.
func (r *Registry) globalHolder(c *incr.Ctx, name string) *Definition {
	if address, err := netip.ParseAddr(name); err == nil {
		return r.AddressHolder(c, address, r.options.LocalCluster)
	}
	// A resolver tries a name with each search domain appended first, so those forms are held too.
	services := ".svc." + r.options.Domain
	if short, _, searched := strings.Cut(name, services+"."); searched {
		return r.shortHolder(c, short, true)
	}
	short, qualified := strings.CutSuffix(name, services)
	if !qualified {
		return r.unqualifiedHolder(c, name)
	}
	withoutNamespace := short[:max(0, strings.LastIndexByte(short, '.'))]
	return cmp.Or(r.shortHolder(c, short, true), r.unqualifiedHolder(c, short), r.unqualifiedHolder(c, withoutNamespace))
}

// unqualifiedHolder finds the holder of "[pod.]service.namespace[.svc]".
func (r *Registry) unqualifiedHolder(c *incr.Ctx, name string) *Definition {
	if short, found := strings.CutSuffix(name, ".svc"); found {
		if holder := r.shortHolder(c, short, false); holder != nil {
			return holder
		}
	}
	return r.shortHolder(c, name, false)
}

// localHolder finds the holder of a name that the client's DNS search path would complete.
func (r *Registry) localHolder(c *incr.Ctx, name, namespace string) *Definition {
	if !mayBeLocal(name) {
		return nil
	}
	return r.shortHolder(c, name+"."+namespace, false)
}

func mayBeLocal(name string) bool { return strings.Count(name, ".") <= 1 }

// shortHolder finds the holder of "[pod.]service.namespace". If the name was fully qualified, a
// headless Service holds every name below its own. A short name may also be a public domain, so
// below that it holds only the wildcard and the names that its pods really have.
func (r *Registry) shortHolder(c *incr.Ctx, short string, qualified bool) *Definition {
	labels := strings.Split(short, ".")
	if len(labels) < 2 || len(labels) > 3 && !qualified {
		return nil
	}
	hostname := r.ServiceHostname(labels[len(labels)-2], labels[len(labels)-1])
	definitions := r.ranked(c, r.byHostname.Get(c, hostname))
	if len(definitions) == 0 {
		return nil
	}
	holder := definitions[0]
	if len(labels) == 2 || holder.Headless() && (qualified || labels[0] == "*" || r.hasPodNamed(c, holder, labels[0])) {
		return holder
	}
	return nil
}

func (r *Registry) hasPodNamed(c *incr.Ctx, service *Definition, name string) bool {
	for _, s := range r.slicesFor(c, service).All() {
		if slices.ContainsFunc(s.Members, func(m registry.Member) bool { return m.Hostname == name }) {
			return true
		}
	}
	return false
}

// AddressHolder returns the Kubernetes Service that has a ClusterIP, or nil. Clusters may hand out
// the same address, and then that of the client's cluster holds it.
func (r *Registry) AddressHolder(c *incr.Ctx, address netip.Addr, cluster string) *Definition {
	var holder *Definition
	for _, d := range r.ranked(c, r.byAddress.Get(c, address)) {
		if holder == nil || d.Ref.Source == cluster && holder.Ref.Source != cluster {
			holder = d
		}
	}
	return holder
}

// mayStandIn reports whether a rival may use what the holder reserves, for clients of a namespace:
// only a ServiceEntry of its namespace may, and only where the holder is not exported.
func (d *Definition) mayStandIn(holder *Definition, namespace string) bool {
	return d.Class == registry.ClassEntry && d.Ref.Namespace == holder.Ref.Namespace && !holder.reaches(namespace)
}

// CoversServices reports whether a hostname is a wildcard that could match a Kubernetes Service's.
func (r *Registry) CoversServices(hostname string) bool {
	suffix, wildcard := strings.CutPrefix(hostname, "*")
	services := ".svc." + r.options.Domain
	return wildcard && (strings.HasSuffix(services, suffix) || strings.HasSuffix(suffix, services))
}

// CoversNames reports whether a hostname is a wildcard that could match any name of a Kubernetes
// Service, short ones included.
func (r *Registry) CoversNames(hostname string) bool {
	return r.CoversServices(hostname) ||
		strings.HasPrefix(hostname, "*") && (strings.Count(hostname, ".") == 1 || strings.HasSuffix(hostname, ".svc"))
}

// CoversNamespace reports whether a hostname is a wildcard over the names, long or short, of a
// namespace's Services. Unlike [Registry.CoversNames], it is false for "*.com" unless that namespace exists.
func (r *Registry) CoversNamespace(c *incr.Ctx, hostname string) bool {
	if !r.CoversNames(hostname) {
		return false
	}
	if r.CoversServices(hostname) || strings.HasSuffix(hostname, ".svc") {
		return true
	}
	for name := range r.Hostnames(c, strings.TrimPrefix(hostname, "*.")).All() {
		if holder := r.claims.Get(c, name).holder; holder != nil && "*."+holder.Ref.Namespace == hostname {
			return true
		}
	}
	return false
}
