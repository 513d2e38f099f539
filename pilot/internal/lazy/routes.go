package lazy

import (
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/xds"
)

// routeTables join each route configuration with its virtual hosts.
type routeTables struct {
	hosts  map[string]*resources.Parts // by route configuration, whose own part has the empty name
	joined xds.Set
	// retired are those of joined that have been removed. The connections of a draining listener still use them.
	retired []string
	need    func(cluster string)
}

func (t *routeTables) update(before, sent xds.Snapshot) {
	changed := map[string]bool{}
	for name := range sent.Get(xds.RouteType).ChangedSince(before.Get(xds.RouteType)) {
		changed[name] = true
		if frame, exists := sent.Get(xds.RouteType).Get(name); exists {
			t.needMirrors(frame)
			t.retired = slices.DeleteFunc(t.retired, func(retired string) bool { return retired == name })
		}
	}
	for name := range sent.Get(VirtualHostType).ChangedSince(before.Get(VirtualHostType)) {
		routes := RoutesOf(name)
		changed[routes] = true
		if t.hosts[routes] == nil {
			t.hosts[routes] = new(resources.Parts)
		}
		if host, exists := sent.Get(VirtualHostType).Get(name); exists {
			t.needMirrors(host)
			t.hosts[routes].Set(name, host.Part())
		} else {
			t.hosts[routes].Set(name, nil)
		}
	}

	joined := t.joined.Edit()
	for name := range changed {
		if hosts := t.hosts[name]; hosts != nil && hosts.Empty() {
			delete(t.hosts, name)
		}
		frame, exists := sent.Get(xds.RouteType).Get(name)
		switch hosts := t.hosts[name]; {
		case !exists: // the virtual hosts of a port that does not speak HTTP are not served
			if last, served := t.joined.Get(name); served && !slices.Contains(t.retired, name) {
				joined.Put(xds.Assemble(xds.RouteType, name, []*xds.Part{last.Part(), loadsNothing}))
				t.retired = append(t.retired, name)
			}
		case hosts == nil:
			joined.Put(frame)
		default:
			hosts.Set("", frame.Part())
			joined.Put(hosts.Assemble(xds.RouteType, name))
			hosts.Set("", nil)
		}
	}
	t.joined = joined.Set()
}

// loadsNothing has a request fail at once if its cluster has gone too.
var loadsNothing = resources.EncodePart(route.SkipAllLoading())

// dropRetired keeps only those that Envoy still subscribes to.
func (t *routeTables) dropRetired(subscribed []string) {
	t.retired = slices.DeleteFunc(t.retired, func(name string) bool {
		if slices.Contains(subscribed, name) {
			return false
		}
		t.joined = t.joined.Without(name)
		return true
	})
}

// needMirrors loads the clusters that requests are mirrored to, since Envoy never asks for those.
func (t *routeTables) needMirrors(r *xds.Resource) {
	var config routev3.RouteConfiguration
	if proto.Unmarshal(r.Bytes(), &config) != nil {
		return // Envoy rejects it too, and says why
	}
	for _, host := range config.GetVirtualHosts() {
		for _, rule := range host.GetRoutes() {
			for _, mirror := range rule.GetRoute().GetRequestMirrorPolicies() {
				t.need(mirror.GetCluster())
			}
		}
	}
}
