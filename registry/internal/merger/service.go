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

// A Service is a hostname as some clients see it: its winning definitions, merged. It never changes.
type Service struct {
	Hostname     string
	Owner        *Definition   // the first member, whose settings apply
	Members      []*Definition // the best first
	Ports        []Port        // by number
	Distribution registry.Distribution
	// AsksForWaypoint spares the clients of all other services the search for one.
	AsksForWaypoint bool

	onlyCluster string // for a cluster-local host, the one cluster whose endpoints count
}

// A Port is a port of a merged service, with the addresses on which it is reached.
type Port struct {
	registry.Port
	Addresses []netip.Prefix
	Allocated []netip.Addr
	// Displaced is set when every address that it declared is another Service's ClusterIP.
	// It can still be reached by name, but must not be given the whole port instead.
	Displaced bool
}

// Port returns the port with a number, or nil.
func (s *Service) Port(number uint16) *Port {
	i, found := slices.BinarySearchFunc(s.Ports, number, func(p Port, number uint16) int { return cmp.Compare(p.Number, number) })
	if !found {
		return nil
	}
	return &s.Ports[i]
}

// WaypointChooser returns the member whose choice of waypoint counts: of merged entries, the best that makes one.
func (s *Service) WaypointChooser() *Definition {
	if s.Owner.Kubernetes() {
		return s.Owner
	}
	return s.Members[max(0, slices.IndexFunc(s.Members, func(d *Definition) bool { return d.Waypoint != registry.Waypoint{} }))]
}

func (s *Service) equal(other *Service) bool {
	if s == nil || other == nil {
		return s == other
	}
	return slices.Equal(s.Members, other.Members) && s.Distribution == other.Distribution && s.AsksForWaypoint == other.AsksForWaypoint &&
		slices.EqualFunc(s.Ports, other.Ports, func(a, b Port) bool {
			return a.Port == b.Port && a.Displaced == b.Displaced &&
				slices.Equal(a.Addresses, b.Addresses) && slices.Equal(a.Allocated, b.Allocated)
		})
}

// A serviceKey holds all that a merge depends on. Clients with equal keys share one [Service].
type serviceKey struct {
	Declaration        // of the members
	kubernetes  bool   // the members are Kubernetes Services
	members     string // see memberList
	cluster     string // the client's
	client      string // its namespace, only where claims.listsPrivate
}

const memberSeparator = "\n"

func memberList(members []*Definition) string {
	if len(members) == 1 {
		return members[0].id
	}
	ids := make([]string, len(members))
	for i, d := range members {
		ids[i] = d.id
	}
	return strings.Join(ids, memberSeparator)
}

func (r *Registry) merge(c *incr.Ctx, key serviceKey) *Service {
	s := &Service{Hostname: key.Hostname}
	var definitions pmap.Map[*Definition]
	if key.kubernetes {
		definitions = r.byHostname.Get(c, key.Hostname)
	} else {
		definitions = r.entries.Get(c, key.Declaration)
	}
	for id := range strings.SplitSeq(key.members, memberSeparator) {
		d, found := definitions.Get(id)
		if !found {
			return nil
		}
		s.Members = append(s.Members, d)
	}
	s.Owner = s.Members[0]
	namespace := r.namespace(c, place{source: s.Owner.Ref.Source, name: s.Owner.Ref.Namespace})
	s.Distribution = cmp.Or(s.Owner.Distribution, namespace.distribution)
	own := s.WaypointChooser().Waypoint
	s.AsksForWaypoint = own.Named() || own == registry.Waypoint{} && namespace.waypoint.Named()
	if s.Owner.Class == registry.ClassKubernetes && r.options.ClusterLocal != nil && r.options.ClusterLocal(s.Hostname) {
		s.onlyCluster = key.cluster
	}
	for _, d := range s.Members {
		s.addPorts(d, r.freeAddresses(c, s.addressedBy(d, key.cluster), key))
	}
	s.Ports = joinPorts(s.Ports)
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

// freeAddresses returns a port with only those of a definition's addresses that no other Service holds.
func (r *Registry) freeAddresses(c *incr.Ctx, d *Definition, key serviceKey) (reach Port) {
	free := func(address netip.Addr) bool {
		holder := r.AddressHolder(c, address, key.cluster)
		return holder == nil || d.Kubernetes() && slices.Equal(holder.Hostnames, d.Hostnames) ||
			key.client != "" && d.mayStandIn(holder, key.client)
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
		if allocation.Hostname == key.Hostname && !allocation.Address.IsUnspecified() && free(allocation.Address) {
			reach.Allocated = append(reach.Allocated, allocation.Address)
		}
	}
	return reach
}

func (s *Service) addPorts(d *Definition, reach Port) {
	for _, declared := range d.Ports {
		if reach.Displaced && declared.Protocol == registry.ProtocolTCP && !d.Kubernetes() {
			continue // plain TCP is matched by address alone, and it has none left
		}
		reach.Port = declared
		s.Ports = append(s.Ports, reach)
	}
}

// joinPorts sorts ports by number. The first of each number stays, and gets the others' addresses.
func joinPorts(ports []Port) []Port {
	slices.SortStableFunc(ports, func(a, b Port) int { return cmp.Compare(a.Number, b.Number) })
	joined := ports[:0]
	for next := 0; next < len(ports); {
		port, first := ports[next], next
		port.Addresses, port.Allocated = slices.Clip(port.Addresses), slices.Clip(port.Allocated)
		for next++; next < len(ports) && ports[next].Number == port.Number; next++ {
			port.Addresses = append(port.Addresses, ports[next].Addresses...)
			port.Allocated = append(port.Allocated, ports[next].Allocated...)
			port.Displaced = port.Displaced && ports[next].Displaced
		}
		if next > first+1 {
			port.Addresses, port.Allocated = distinct(slices.Clone(port.Addresses)), distinct(slices.Clone(port.Allocated))
		}
		joined = append(joined, port)
	}
	return joined
}
