package virtualservice

import (
	"cmp"
	"fmt"
	"slices"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
)

// isDelegate reports whether a VirtualService only holds HTTP rules for others to take in.
func isDelegate(spec Spec) bool { return len(spec.GetHosts())+len(spec.GetGateways()) == 0 }

func checkDelegate(f validate.Field, spec Spec) {
	if len(spec.Tls)+len(spec.Tcp) > 0 {
		f.At("hosts").Missing("list the hosts that the routes are for; a delegate, which has none, can have only http routes")
	}
	for i, rule := range spec.Http {
		if rule.Delegate != nil {
			f.At("http").Item(i).At("delegate").Invalid(rule.Delegate.Name, "a delegate, which has no hosts, cannot delegate again",
				"delegate from the VirtualService that has the hosts")
		}
	}
}

func checkDelegation(f validate.Field, d *networking.Delegate) {
	if d.Name == "" {
		f.At("name").Missing("name a VirtualService that has no hosts")
	}
	if d.Namespace != "" {
		f.At("namespace").DNSLabel(d.Namespace)
	}
	d.Namespace = cmp.Or(d.Namespace, f.Meta.Namespace)
}

// The indexes of delegates by their own name, and of their roots by the same.
const delegateIndex, rootIndex = "delegate", "root"

func delegationKeys(rule *Object) (keys []configstore.Key) {
	if isDelegate(rule.Spec) {
		return []configstore.Key{{Index: delegateIndex, Namespace: rule.Namespace, Name: rule.Name}}
	}
	for _, route := range rule.Spec.GetHttp() {
		if d := route.GetDelegate(); d != nil {
			keys = append(keys, configstore.Key{Index: rootIndex, Namespace: d.GetNamespace(), Name: d.GetName()})
		}
	}
	return keys
}

// findDelegate returns the delegate of a name that a root may use, or nil. Several sources may have one.
func findDelegate(c *incr.Ctx, s *configstore.Store, root *Object, d *networking.Delegate) *Object {
	named := configstore.ByKey[Spec](c, s, configstore.Key{Index: delegateIndex, Namespace: d.GetNamespace(), Name: d.GetName()})
	if i := slices.IndexFunc(named, func(o *Object) bool { return Visible(c, s, o, root.Namespace) }); i >= 0 {
		return named[i]
	}
	return nil
}

// checkDelegates tells a root of the delegates that it lacks, and a delegate of its rules that are left out.
func checkDelegates(check *configstore.Checker, rule *Object) {
	if isDelegate(rule.Spec) {
		checkRoots(check, rule)
		return
	}
	for i, route := range rule.Spec.GetHttp() {
		if d := route.GetDelegate(); d != nil && findDelegate(check.Ctx, check.Store, rule, d) == nil {
			check.Warn(fmt.Sprintf("spec.http[%d].delegate", i), d.GetNamespace()+"/"+d.GetName(),
				"no valid delegate of that name is exported to this namespace, so the rule is skipped",
				"create it without hosts and gateways, or widen its exportTo")
		}
	}
}

func checkRoots(check *configstore.Checker, delegate *Object) {
	used := false
	for _, root := range configstore.ByKey[Spec](check.Ctx, check.Store, configstore.Key{Index: rootIndex, Namespace: delegate.Namespace, Name: delegate.Name}) {
		for i, route := range root.Spec.GetHttp() {
			d := route.GetDelegate()
			if d.GetName() != delegate.Name || d.GetNamespace() != delegate.Namespace || findDelegate(check.Ctx, check.Store, root, d) != delegate {
				continue
			}
			used = true
			for j, own := range delegate.Spec.GetHttp() {
				if _, err := inherit(route, own); err != nil {
					check.Warn(fmt.Sprintf("spec.http[%d]", j), "", fmt.Sprintf("is left out of spec.http[%d] of %s: %v", i, root.Ref, err),
						"change this rule, or the one that delegates to it")
				}
			}
		}
	}
	if !used {
		check.Warn("spec.hosts", "", "has no effect: it has no hosts, and no VirtualService that it is exported to delegates to it",
			"list the hosts that the routes are for, or name it in another's delegate")
	}
}
