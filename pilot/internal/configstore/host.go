package configstore

import (
	"cmp"
	"math"
	"slices"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/incr/selector"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A HostKey files an object under a hostname or a wildcard. A kind divides the objects of one host
// into partitions, such as by namespace, so that a client reads only those that can be meant for it.
type HostKey struct {
	Host, Partition string
	Label           string // a [LabelTest] that all its clients meet, or empty
	// Selector is the whole selector that Label is a part of, for [ForHostSelecting].
	Selector selector.Path
}

// A hostRange is the hosts that the objects of one namespace, or of all, name under a wildcard.
type hostRange struct{ namespace, wildcard string }

type hostKeys struct {
	objects           []HostKey
	selectors         []selector.Key
	inUse, partitions []incr.Member[string]
	labels            []incr.Member[HostKey]
	hosts             []incr.Member[hostRange]
}

func (o *Object[S]) hostKeys(s *Store) (keys hostKeys) {
	if o == nil {
		return keys
	}
	for _, key := range o.kind.Hosts(s.Config, o) {
		for _, wildcard := range hostmatch.Wildcards(key.Host) {
			keys.hosts = append(keys.hosts,
				incr.Member[hostRange]{Set: hostRange{o.Namespace, wildcard}, ID: key.Host},
				incr.Member[hostRange]{Set: hostRange{aggregate.AllNamespaces, wildcard}, ID: key.Host})
		}
		if hostmatch.IsWildcard(key.Host) {
			key.Host = hostmatch.Enclosing(key.Host)
		}
		if key.Selector != "" {
			keys.selectors = append(keys.selectors, selector.Key{Namespace: selectorScope(key.Host, key.Partition), Path: key.Selector})
		}
		keys.objects = append(keys.objects, HostKey{Host: key.Host, Partition: key.Partition, Label: key.Label})
		keys.inUse = append(keys.inUse, incr.Member[string]{Set: key.Host})
		keys.partitions = append(keys.partitions, incr.Member[string]{Set: key.Host, ID: key.Partition})
		if key.Label != "" {
			keys.labels = append(keys.labels, incr.Member[HostKey]{Set: HostKey{Host: key.Host, Partition: key.Partition}, ID: key.Label})
		}
	}
	return keys
}

// selectorScope takes the place of a namespace in the index of selectors by host.
func selectorScope(host, partition string) string { return partition + "/" + host }

func (x *kindIndex) moveHosts(s *Store, id string, current stored, from, to hostKeys) {
	x.byHost.Move(id, current, from.objects, to.objects)
	x.byHostSelector.Move(id, current, from.selectors, to.selectors)
	x.partitions.Replace(from.partitions, to.partitions)
	x.labels.Replace(from.labels, to.labels)
	x.hosts.Replace(from.hosts, to.hosts)
	s.hostKeys.Replace(from.inUse, to.inUse)
}

// A Host is a hostname with the index keys that may hold objects for it. Most have none, and then
// no lookup reads anything more. It is for use within one derivation.
type Host struct {
	Name  string
	Ctx   *incr.Ctx
	Store *Store
	keys  []string
}

// Host prepares the lookups for a hostname.
func (s *Store) Host(c *incr.Ctx, hostname string) Host {
	h := Host{hostname, c, s, s.wildcards.Get(c, hostmatch.Enclosing(hostname))}
	if !hostmatch.IsWildcard(hostname) && s.hostKeys.Get(c, hostname).Len() > 0 {
		h.keys = append(slices.Clip(h.keys), hostname)
	}
	return h
}

// wildcardsInUse returns those among a wildcard and the wider ones that hold any object.
func (s *Store) wildcardsInUse(c *incr.Ctx, wildcard string) (keys []string) {
	if wider := hostmatch.Wider(wildcard); wider != "" {
		keys = s.wildcards.Get(c, wider)
	}
	if s.hostKeys.Get(c, wildcard).Len() > 0 {
		keys = append(slices.Clip(keys), wildcard)
	}
	return keys
}

// Unconfigured reports whether it is certain that no object names the host.
func (h Host) Unconfigured() bool { return len(h.keys) == 0 }

// A Match is an object that names a host.
type Match[S any] struct {
	*Object[S]
	Specificity int // the higher, the more closely
}

// ForHost returns the objects of a partition that name a host: the most specific first, then the oldest.
func ForHost[S any](h Host, partition string) []Match[S] { return ForHostAndLabel[S](h, partition, "") }

// ForHostAndLabel is [ForHost] for the objects that are filed under a label too.
func ForHostAndLabel[S any](h Host, partition, label string) []Match[S] {
	var found []*Object[S]
	for _, key := range h.keys {
		found = appendSelected(h.Ctx, h.Store, found, indexOf[S](h.Store).byHost.Get(h.Ctx, HostKey{Host: key, Partition: partition, Label: label}))
	}
	return matching(h, partition, found)
}

// ForHostSelecting is [ForHost] for the objects with a selector that the labels meet.
func ForHostSelecting[S any](h Host, partition string, labels map[string]string) []Match[S] {
	var found []*Object[S]
	for _, key := range h.keys {
		for _, group := range indexOf[S](h.Store).byHostSelector.Matching(h.Ctx, selectorScope(key, partition), labels) {
			found = appendSelected(h.Ctx, h.Store, found, group)
		}
	}
	return matching(h, partition, found)
}

func matching[S any](h Host, partition string, found []*Object[S]) (matches []Match[S]) {
	for _, o := range oldestFirst(found) {
		m := Match[S]{Object: o}
		for _, key := range o.kind.Hosts(h.Store.Config, o) {
			if key.Partition == partition {
				m.Specificity = max(m.Specificity, specificity(key.Host, h.Name))
			}
		}
		if m.Specificity > 0 {
			matches = append(matches, m)
		}
	}
	slices.SortStableFunc(matches, func(a, b Match[S]) int { return cmp.Compare(b.Specificity, a.Specificity) })
	return matches
}

func specificity(pattern, hostname string) int {
	switch {
	case pattern == hostname:
		return math.MaxInt
	case hostmatch.Covers(pattern, hostname):
		return len(pattern)
	}
	return 0
}

// Partitions returns those that may have objects for a host, some perhaps twice. To edit an object
// within its partitions does not change them.
func Partitions[S any](h Host) (partitions []string) {
	for _, key := range h.keys {
		partitions = slices.AppendSeq(partitions, indexOf[S](h.Store).partitions.Get(h.Ctx, key).Keys())
	}
	return partitions
}

// Labels returns those under which a partition may have objects for a host.
func Labels[S any](h Host, partition string) (labels []string) {
	for _, key := range h.keys {
		labels = slices.AppendSeq(labels, indexOf[S](h.Store).labels.Get(h.Ctx, HostKey{Host: key, Partition: partition}).Keys())
	}
	return labels
}

// HostsUnder returns the hosts that objects of one namespace, or of all, name and that a wildcard may cover.
func HostsUnder[S any](c *incr.Ctx, s *Store, namespace, wildcard string) pmap.Map[bool] {
	return indexOf[S](s).hosts.Get(c, hostRange{namespace, hostmatch.Enclosing(wildcard)})
}
