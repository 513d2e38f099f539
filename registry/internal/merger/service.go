package merger

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
)

// A Service is a hostname as some clients see it: its winning definitions, merged. It never changes.
type Service struct {
	Hostname     string
	Owner        *Definition   // the first member, whose settings apply
	Members      []*Definition // the best first
	Ports        []Port        // by number
	Distribution registry.Distribution

	onlyCluster string // for a cluster-local host, the one cluster whose endpoints count
}

// A Port is a port of a merged service, with the addresses on which it is reached.
type Port struct {
	registry.Port
	Addresses []netip.Prefix
	Allocated []netip.Addr
	// Displaced is set when every address that it declared belongs to another Service.
	// It can still be reached by name, but must not be given the whole port instead.
	Displaced bool
}

// Port returns the port with a number, or nil.
func (s *Service) Port(number uint16) *Port {
	if i := slices.IndexFunc(s.Ports, func(p Port) bool { return p.Number == number }); i >= 0 {
		return &s.Ports[i]
	}
	return nil
}

func (s *Service) equal(other *Service) bool {
	if s == nil || other == nil {
		return s == other
	}
	return slices.Equal(s.Members, other.Members) && s.Distribution == other.Distribution &&
		slices.EqualFunc(s.Ports, other.Ports, func(a, b Port) bool {
			return a.Port == b.Port && a.Displaced == b.Displaced &&
				slices.Equal(a.Addresses, b.Addresses) && slices.Equal(a.Allocated, b.Allocated)
		})
}

// A serviceKey holds what a merge depends on, and so no more of the client than matters.
type serviceKey struct {
	hostname  string
	members   string // see memberList
	cluster   string
	namespace string // only where claims.standsIn
}

const memberSeparator = "\n"

func memberList(members []*Definition) string {
	list := members[0].id
	for _, d := range members[1:] {
		list += memberSeparator + d.id
	}
	return list
}

func (r *Registry) merge(c *incr.Ctx, key serviceKey) *Service {
	s := &Service{Hostname: key.hostname}
	definitions := r.byHostname.Get(c, key.hostname)
	for id := range strings.SplitSeq(key.members, memberSeparator) {
		d, found := definitions.Get(id)
		if !found {
			return nil
		}
		s.Members = append(s.Members, d)
	}
	s.Owner = s.Members[0]
	if s.Distribution = s.Owner.Distribution; s.Distribution == registry.DistributeUnset {
		if namespace := r.namespace(c, place{source: s.Owner.Ref.Source, name: s.Owner.Ref.Namespace}); namespace != nil {
			s.Distribution = namespace.Distribution
		}
	}
	if s.Owner.Class == registry.ClassKubernetes && r.options.ClusterLocal != nil && r.options.ClusterLocal(s.Hostname) {
		s.onlyCluster = key.cluster
	}
	for _, d := range s.Members {
		s.addPorts(d, r.reach(c, s.addressedBy(d, key.cluster), key))
	}
	slices.SortFunc(s.Ports, func(a, b Port) int { return cmp.Compare(a.Number, b.Number) })
	return s
}

// addressedBy returns the definition whose addresses serve a member's ports: an entry's own, and
// for a Kubernetes Service its copy in the client's cluster, or else the first.
func (s *Service) addressedBy(member *Definition, cluster string) *Definition {
	if !member.Kubernetes() {
		return member
	}
	return s.Members[max(0, slices.IndexFunc(s.Members, func(d *Definition) bool { return d.Ref.Source == cluster }))]
}

// reach returns a port template with those of a definition's addresses that no other Service holds.
func (r *Registry) reach(c *incr.Ctx, d *Definition, key serviceKey) (reach Port) {
	free := func(address netip.Addr) bool {
		holder := r.AddressHolder(c, address, key.cluster)
		return holder == nil || d.Kubernetes() && slices.Equal(holder.Hostnames, d.Hostnames) ||
			key.namespace != "" && d.mayStandIn(holder, key.namespace)
	}
	for _, prefix := range d.Addresses {
		switch {
		case prefix.IsSingleIP() && prefix.Addr().IsUnspecified(): // as in Istio, a way to write no address
		case !prefix.IsSingleIP() || free(prefix.Addr()):
			reach.Addresses = append(reach.Addresses, prefix.Masked())
		default:
			reach.Displaced = true
		}
	}
	reach.Displaced = reach.Displaced && len(reach.Addresses) == 0
	for _, allocation := range d.Allocated {
		if allocation.Hostname == key.hostname && !allocation.Address.IsUnspecified() && free(allocation.Address) {
			reach.Allocated = append(reach.Allocated, allocation.Address)
		}
	}
	return reach
}

func (s *Service) addPorts(d *Definition, reach Port) {
	for _, declared := range d.Ports {
		if reach.Displaced && declared.Protocol == registry.ProtocolTCP && !d.Kubernetes() {
			continue // nothing but its address could have told this traffic apart
		}
		port := s.Port(declared.Number)
		if port == nil {
			reach.Port = declared
			s.Ports = append(s.Ports, reach)
			continue
		}
		port.Addresses, port.Allocated = union(port.Addresses, reach.Addresses), union(port.Allocated, reach.Allocated)
		port.Displaced = port.Displaced && reach.Displaced
	}
}

func union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}
