package merger_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/merger"
)

const (
	local   = "local"
	webHost = "web.a.svc.cluster.local"
	extHost = "db.example.com"
)

type object struct {
	ref   registry.Ref
	value registry.Value
}

type option func(*registry.Ref, *registry.Service)

func define(ref registry.Ref, s *registry.Service, options []option) object {
	s.Ports = []registry.Port{{Name: "main", Number: 80, Protocol: registry.ProtocolHTTP}}
	for _, apply := range options {
		apply(&ref, s)
	}
	return object{ref, s}
}

// web is the Service a/web. It is younger than every entry.
func web(options ...option) object {
	return define(registry.Ref{Source: local, Kind: registry.KindService, Namespace: "a", Name: "web"},
		&registry.Service{Class: registry.ClassKubernetes, Hostnames: []string{webHost}, Created: time.Unix(1000, 0)},
		append([]option{at("10.96.0.1")}, options...))
}

// entry is the ServiceEntry "namespace/name", with one endpoint.
func entry(id, host, endpoint string, options ...option) object {
	namespace, name, _ := strings.Cut(id, "/")
	return define(registry.Ref{Source: local, Kind: registry.KindServiceEntry, Namespace: namespace, Name: name},
		&registry.Service{Class: registry.ClassEntry, Hostnames: []string{host}, Created: time.Unix(500, 0), Endpoints: []registry.Endpoint{{Address: endpoint}}},
		options)
}

func other(source, host, endpoint string) object {
	return entry("infra/"+source, host, endpoint, func(ref *registry.Ref, s *registry.Service) {
		ref.Source, ref.Kind, s.Class, s.Created = source, "Other", registry.ClassOther, time.Time{}
	})
}

func oldest(_ *registry.Ref, s *registry.Service) { s.Created = time.Unix(1, 0) }

func headless(_ *registry.Ref, s *registry.Service) {
	s.Resolution, s.Addresses = registry.ResolveNone, nil
}

func inFile(ref *registry.Ref, s *registry.Service) {
	ref.Source, s.Class = "files", registry.ClassFile
}

func in(cluster string) option {
	return func(ref *registry.Ref, _ *registry.Service) { ref.Source = cluster }
}

func exportTo(to ...string) option {
	return func(_ *registry.Ref, s *registry.Service) { s.ExportTo = to }
}

func selecting(app string) option {
	return func(_ *registry.Ref, s *registry.Service) { s.Selector, s.Endpoints = registry.Labels{"app": app}, nil }
}

func port(number uint16, protocol registry.Protocol) option {
	return func(_ *registry.Ref, s *registry.Service) { s.Ports[0].Number, s.Ports[0].Protocol = number, protocol }
}

func at(address string) option {
	if !strings.Contains(address, "/") {
		address += "/32"
	}
	return func(_ *registry.Ref, s *registry.Service) {
		s.Addresses = []netip.Prefix{netip.MustParsePrefix(address)}
	}
}

// slice is an EndpointSlice of the Service a/web.
func slice(source, name string, members ...registry.Member) object {
	return object{
		registry.Ref{Source: source, Kind: registry.KindEndpointSlice, Namespace: "a", Name: name},
		&registry.EndpointSet{Service: "web", Ports: []registry.NamedPort{{Name: "main", Number: 8080}}, Members: members},
	}
}

var webEndpoints = slice(local, "web-1", registry.Member{Address: "10.1.0.1"})

func workload(kind, name, address, app string) object {
	return object{
		registry.Ref{Source: local, Kind: kind, Namespace: "a", Name: name},
		&registry.Workload{Addresses: []string{address}, Labels: registry.Labels{"app": app}, ServiceAccount: name, Node: "node"},
	}
}

func gone(o object) object { return object{ref: o.ref} }

// A fixture is a registry that is read after every change, so that its answers are incremental ones.
type fixture struct {
	*merger.Registry
	graph *incr.Graph
}

func newFixture(options merger.Options, objects ...object) fixture {
	options.LocalCluster, options.Domain, options.SourceOrder = local, "cluster.local", []string{"consul", "eureka"}
	f := fixture{graph: new(incr.Graph)}
	f.Registry = merger.New(f.graph, options)
	f.put(objects...)
	return f
}

func (f fixture) put(objects ...object) {
	for _, o := range objects {
		f.Put(o.ref, o.value)
		f.served(webHost, merger.Client{Namespace: "a"})
		f.conflicts()
	}
}

// served describes what a client gets, as "members port@addresses=endpoints".
func (f fixture) served(host string, client merger.Client) (text string) {
	f.graph.Query(func(c *incr.Ctx) {
		s := f.Resolve(c, host, client)
		if s == nil {
			return
		}
		var members []string
		for _, d := range s.Members {
			members = append(members, d.Ref.Namespace+"/"+d.Ref.Name)
		}
		text = strings.Join(members, "+")
		for _, p := range s.Ports {
			text += fmt.Sprint(" ", p.Number)
			for _, prefix := range p.Addresses {
				text += "@" + merger.AddressText(prefix)
			}
			for _, e := range f.Endpoints(c, s) {
				if e.ServicePort == p.Number {
					text += "=" + e.Address + map[bool]string{true: "(unready)"}[e.Health != registry.Healthy]
				}
			}
		}
	})
	return text
}

// conflicts lists them as "loser rule", with a star for a partial loss.
func (f fixture) conflicts() (all []string) {
	f.graph.Query(func(c *incr.Ctx) {
		for _, conflicts := range f.Conflicts(c).All() {
			for _, conflict := range conflicts {
				all = append(all, conflict.Loser.Name+" "+string(conflict.Rule)+map[bool]string{true: "*"}[conflict.Partial])
			}
		}
	})
	slices.Sort(all)
	return all
}

// losers lists the definitions that lose a hostname, with a star for a partial loss.
func (f fixture) losers() (all []string) {
	f.graph.Query(func(c *incr.Ctx) {
		for _, conflicts := range f.Conflicts(c).All() {
			for _, conflict := range conflicts {
				all = append(all, conflict.Hostname+" "+conflict.Loser.String()+map[bool]string{true: "*"}[conflict.Partial])
			}
		}
	})
	slices.Sort(all)
	return all
}

func (f fixture) expect(t *testing.T, host, namespace, want string) {
	t.Helper()
	if got := f.served(host, merger.Client{Namespace: namespace}); got != want {
		t.Errorf("%s from %s:\n got %q\nwant %q", host, namespace, got, want)
	}
}
