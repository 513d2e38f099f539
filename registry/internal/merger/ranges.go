package merger

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
)

// This file finds what lies under a wildcard or in an address range. Each index is built only once
// something asks for it.

const everyHost = "*"

// HostnamesUnder returns the names that objects of one namespace, or of all, declare and that a
// wildcard may cover.
func (r *Registry) HostnamesUnder(c *incr.Ctx, namespace, wildcard string) pmap.Map[bool] {
	if key := hostmatch.Enclosing(wildcard); key != everyHost {
		return r.hostnameTags.Get(c, namespace, key)
	}
	return r.Hostnames(c, namespace)
}

// hostnameTags are the wildcards over a hostname, and its first label with a dot.
func hostnameTags(_ *incr.Ctx, hostname string, _ bool) []string {
	tags := hostmatch.Wildcards(hostname)
	first, _, _ := strings.Cut(hostname, ".")
	tags[len(tags)-1] = first + "." // in place of everyHost
	return tags
}

// localNamespaces returns the namespaces in which the DNS search path may complete a name to a Service's.
func (r *Registry) localNamespaces(c *incr.Ctx, name string) (namespaces []string) {
	if !mayBeLocal(name) {
		return nil
	}
	service := name[strings.IndexByte(name, '.')+1:] + "."
	for hostname := range r.hostnameTags.Get(c, AllNamespaces, service).Keys() {
		if namespace, found := strings.CutSuffix(strings.TrimPrefix(hostname, service), ".svc."+r.options.Domain); found {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

// ReservedUnder returns the Kubernetes Services with a port that have a name which a wildcard may
// cover, the best first.
func (r *Registry) ReservedUnder(c *incr.Ctx, port uint16, wildcard string) []*Definition {
	return r.ranked(c, r.nameTags.Get(c, port, hostmatch.Enclosing(wildcard)))
}

// nameTags are the wildcards over a Service's names, and its bare name.
func nameTags(_ *incr.Ctx, _ string, d *Definition) []string {
	tags := []string{d.Ref.Name}
	for _, name := range d.Names(d.Hostnames[0], true) {
		if d.Headless() {
			name = "*." + name
		}
		tags = append(tags, hostmatch.Wildcards(name)...)
	}
	return sortedSet(tags)
}

// A portName stands for the Kubernetes Services with a port that a wildcard or a bare name matches.
type portName struct {
	port    uint16
	pattern string
}

func (r *Registry) servicesNamed(c *incr.Ctx, key portName) []pmap.Map[*Definition] {
	tag := key.pattern
	if hostmatch.IsWildcard(tag) {
		tag = hostmatch.Enclosing(tag)
	}
	return []pmap.Map[*Definition]{r.nameTags.Get(c, key.port, tag)}
}

func (r *Registry) hasNameUnder(c *incr.Ctx, key portName, d *Definition) bool {
	covered := func(name string) bool { return hostmatch.Covers(key.pattern, name) }
	return slices.ContainsFunc(d.Names(d.Hostnames[0], true), covered) && r.inMesh(c, d)
}

// Addresses are filed under the ranges whose length is a multiple of rangeStep.
const (
	rangeStep   = 4
	anyAddress  = "any"
	headlessTag = "headless"
)

// ReservedIn returns sets that together hold the Kubernetes Services with a port that may have an
// address in a range: those with a ClusterIP there, and the headless. An invalid range is every
// address. Some may be outside the discovery selectors.
func (r *Registry) ReservedIn(c *incr.Ctx, port uint16, within netip.Prefix) []pmap.Map[*Definition] {
	if !within.IsValid() {
		return []pmap.Map[*Definition]{r.addressTags.Get(c, port, anyAddress)}
	}
	return append(r.servicesInRange(c, portRange{port, within}), r.addressTags.Get(c, port, headlessTag))
}

// A portRange stands for the Kubernetes Services with a port that have a ClusterIP in a range.
type portRange struct {
	port   uint16
	within netip.Prefix
}

func (r *Registry) servicesInRange(c *incr.Ctx, key portRange) (sets []pmap.Map[*Definition]) {
	for _, part := range alignedRanges(key.within.Masked()) {
		sets = append(sets, r.addressTags.Get(c, key.port, part.String()))
	}
	return sets
}

// PrivateAddresses returns, sorted, the ClusterIPs within a range that some namespace cannot see.
func (r *Registry) PrivateAddresses(c *incr.Ctx, within netip.Prefix) (addresses []netip.Addr) {
	for _, part := range alignedRanges(within.Masked()) {
		for _, d := range r.privateTags.Get(c, struct{}{}, part.String()).All() {
			for _, prefix := range d.Addresses {
				if part.Contains(prefix.Addr()) && r.Selected(c, d.Ref) {
					addresses = append(addresses, prefix.Addr())
				}
			}
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return addresses
}

// alignedRanges halves a range until the parts have a length that addresses are filed under.
func alignedRanges(whole netip.Prefix) []netip.Prefix {
	if whole.Bits()%rangeStep == 0 {
		return []netip.Prefix{whole}
	}
	bytes := whole.Addr().AsSlice()
	bytes[whole.Bits()/8] |= 0x80 >> (whole.Bits() % 8)
	middle, _ := netip.AddrFromSlice(bytes)
	return append(alignedRanges(netip.PrefixFrom(whole.Addr(), whole.Bits()+1)), alignedRanges(netip.PrefixFrom(middle, whole.Bits()+1))...)
}

func addressTags(_ *incr.Ctx, _ string, d *Definition) []string {
	tags := []string{anyAddress}
	if d.Headless() {
		tags = append(tags, headlessTag)
	}
	for _, address := range d.Addresses {
		for bits := 0; bits <= address.Addr().BitLen(); bits += rangeStep {
			tags = append(tags, netip.PrefixFrom(address.Addr(), bits).Masked().String())
		}
	}
	return tags
}
