package difference

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// httpRoutes finds the VirtualServices that have some HTTP route.
func httpRoutes(touched func(*networking.HTTPRoute) bool) finder {
	return objects(func(_ *Mesh, o *virtualservice.Object) bool { return slices.ContainsFunc(o.Spec.GetHttp(), touched) })
}

// routesBesideAnother finds the VirtualServices of the mesh that match a host together with another.
func routesBesideAnother(m *Mesh) (places []Place) {
	for _, o := range configstore.All[virtualservice.Spec](m.Ctx, m.Store).All() {
		for _, name := range o.Spec.GetHosts() {
			host := m.Store.Host(m.Ctx, name)
			matching := map[registry.Ref]bool{}
			for _, partition := range configstore.Partitions[virtualservice.Spec](host) {
				for _, match := range configstore.ForHost[virtualservice.Spec](host, partition) {
					matching[match.Ref] = true
				}
			}
			if len(matching) > 1 {
				for ref := range matching {
					places = append(places, Place{Object: ref})
				}
			}
		}
	}
	return places
}

func (m *Mesh) meshRoutes(o *virtualservice.Object) *routemodel.Routes {
	return virtualservice.Routes(m.Ctx, m.Store, o, virtualservice.Mesh)
}

func namesHostUnderWildcard(m *Mesh, o *virtualservice.Object) bool {
	return slices.ContainsFunc(o.Spec.GetHosts(), func(name string) bool {
		labels := strings.Split(name, ".")
		for i := 1; i < len(labels); i++ {
			if wildcard := "*." + strings.Join(labels[i:], "."); wildcard != name && len(m.Registry.Definitions(m.Ctx, wildcard)) > 0 {
				return true
			}
		}
		return false
	})
}

func (m *Mesh) leadsTo(o *virtualservice.Object, test func(routemodel.Destination, *aggregate.Definition) bool) bool {
	for to := range m.meshRoutes(o).Destinations() {
		if slices.ContainsFunc(m.Registry.Definitions(m.Ctx, to.Host), func(d *aggregate.Definition) bool { return test(to, d) }) {
			return true
		}
	}
	return false
}

func leavesOutAnotherPort(m *Mesh, o *virtualservice.Object) bool {
	ports := map[uint16]bool{80: true} // Istio routes every VirtualService's hosts there
	for _, name := range o.Spec.GetHosts() {
		for _, d := range m.Registry.Definitions(m.Ctx, name) {
			for _, p := range d.Ports {
				ports[p.Number] = true
			}
		}
		if strings.HasPrefix(name, "*") {
			ports[0] = true // any
		}
	}
	return m.leadsTo(o, func(to routemodel.Destination, d *aggregate.Definition) bool {
		return to.Port == 0 && len(d.Ports) == 1 && (len(ports) > 1 || !ports[d.Ports[0].Number])
	})
}

func leadsToAlias(m *Mesh, o *virtualservice.Object) bool {
	return m.leadsTo(o, func(_ routemodel.Destination, d *aggregate.Definition) bool {
		return d.Resolution == registry.ResolveAlias
	})
}

func hasTLSRoutes(m *Mesh, o *virtualservice.Object) bool { return len(m.meshRoutes(o).TLS) > 0 }

func matchesSubnets(m *Mesh, o *virtualservice.Object) bool {
	routes := m.meshRoutes(o)
	return slices.ContainsFunc(slices.Concat(routes.TLS, routes.TCP), func(r routemodel.L4Rule) bool { return len(r.Subnets) > 0 })
}

func writesSpecialValue(r *networking.HTTPRoute) bool {
	edits := []*networking.Headers{r.GetHeaders()}
	for _, share := range r.GetRoute() {
		edits = append(edits, share.GetHeaders())
	}
	var values []string
	for _, e := range edits {
		for _, written := range []map[string]string{e.GetRequest().GetSet(), e.GetRequest().GetAdd(), e.GetResponse().GetSet(), e.GetResponse().GetAdd()} {
			values = slices.AppendSeq(values, maps.Values(written))
		}
	}
	return slices.ContainsFunc(values, func(value string) bool { return value == "" || strings.Contains(value, "%") })
}

func editsTwice(r *networking.HTTPRoute) bool {
	return (r.GetHeaders() != nil || r.GetRewrite().GetAuthority() != "") && len(r.GetRoute()) == 1 && r.GetRoute()[0].GetHeaders() != nil
}

func matchesOtherwise(r *networking.HTTPRoute) bool {
	return slices.ContainsFunc(r.GetMatch(), func(m *networking.HTTPMatchRequest) bool {
		_, wanted := m.GetHeaders()["host"]
		_, unwanted := m.GetWithoutHeaders()["host"]
		bySource := len(m.GetSourceLabels()) > 0 || m.GetSourceNamespace() != ""
		return wanted || unwanted || bySource && len(m.GetGateways()) > 0 ||
			slices.ContainsFunc(slices.Collect(maps.Values(m.GetWithoutHeaders())), passesEmptyValue)
	})
}

func passesEmptyValue(m *networking.StringMatch) bool {
	if m.GetRegex() == "" {
		return m.GetMatchType() != nil && m.GetExact()+m.GetPrefix() == ""
	}
	passes, _ := regexp.MatchString(m.GetRegex(), "") // validation has compiled it
	return passes
}

func redirectsToSchemePort(r *networking.HTTPRoute) bool {
	port := r.GetRedirect().GetPort()
	return r.GetRedirect().GetRedirectPort() != nil && (port == 0 || port == 80 || port == 443)
}

func delegatesBySource(r *networking.HTTPRoute) bool {
	return r.GetDelegate() != nil && slices.ContainsFunc(r.GetMatch(), func(m *networking.HTTPMatchRequest) bool { return m.GetSourceNamespace() != "" })
}
