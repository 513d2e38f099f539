package virtualservice

import (
	"fmt"
	"slices"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

func checkHosts(check *configstore.Checker, rule *Object) {
	export := exportOf(check.Config, rule)
	client := configstore.Client{Namespace: export.Audience(rule.Namespace)}
	if export.Public() {
		client.Namespace = "" // a private rule overrides a public one on purpose
	}
	for i, host := range rule.Spec.GetHosts() {
		field := fmt.Sprintf("spec.hosts[%d]", i)
		if winner := For(check.Host(check.Ctx, host), client); winner != nil && winner != rule && slices.Contains(winner.Spec.GetHosts(), host) {
			check.Warn(field, host, fmt.Sprintf("has no effect: the older %s routes the same host", winner.Ref), "join the two rules into one")
			continue
		}
		holder := check.Registry.NameHolder(check.Ctx, host, rule.Namespace)
		switch {
		case holder != nil && holder.Hostnames[0] != host:
			check.Warn(field, host, fmt.Sprintf("has no effect: it is a name of %s", holder.Ref), "write "+holder.Hostnames[0])
		case export.Beyond(rule.Namespace):
			if service := foreignService(check, rule, host, holder); service != nil {
				check.Warn(field, host, fmt.Sprintf("reroutes %s, of another namespace, for other namespaces' clients", service.Ref),
					`move the rule to the Service's namespace, or limit it to its own with exportTo: ["."]`)
			}
		}
	}
}

// foreignService returns a Kubernetes Service of another namespace that one of a rule's hosts matches.
func foreignService(check *configstore.Checker, rule *Object, host string, holder *aggregate.Definition) *aggregate.Definition {
	foreign := func(d *aggregate.Definition) bool {
		return d != nil && d.Kubernetes() && d.Ref.Namespace != rule.Namespace
	}
	if !hostmatch.IsWildcard(host) {
		if foreign(holder) {
			return holder
		}
		return nil
	}
	if !check.Registry.CoversServices(host) {
		return nil
	}
	for hostname := range check.Registry.HostnamesUnder(check.Ctx, aggregate.AllNamespaces, host).All() {
		if hostmatch.Covers(host, hostname) {
			definitions := check.Registry.Definitions(check.Ctx, hostname)
			if i := slices.IndexFunc(definitions, foreign); i >= 0 {
				return definitions[i]
			}
		}
	}
	return nil
}

func checkDestinations(check *configstore.Checker, rule *Object) {
	client := configstore.Client{Namespace: Audience(check.Config, rule)}
	for field, d := range destinations(rule.Spec) {
		service := check.Registry.ResolveTarget(check.Ctx, d.GetHost(), aggregate.Client{Namespace: client.Namespace})
		number := uint16(d.GetPort().GetNumber())
		switch {
		case service == nil:
			check.Warn(field.String()+".host", d.GetHost(), "no service that this namespace can see has that name, so the route fails",
				"correct the name, or add a Service or ServiceEntry for it")
		case number != 0 && service.Port(number) == nil:
			check.Warn(field.String()+".port.number", fmt.Sprint(number), service.Hostname+" has no such port, so the route fails",
				"name one of the service's ports")
		case d.GetSubset() != "" && !destinationrule.DefinesSubset(check.Host(check.Ctx, service.Hostname), service.Owner.Ref.Namespace, client, d.GetSubset()):
			check.Warn(field.String()+".subset", d.GetSubset(), "no DestinationRule for "+service.Hostname+" defines it, so the route fails",
				"add the subset to the host's DestinationRule")
		}
	}
}
