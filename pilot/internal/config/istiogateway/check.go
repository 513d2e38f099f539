package istiogateway

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/incr/selector"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/secret"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// labelled finds the workloads that may be gateways by the paths of the selectors that they meet.
var labelled = configstore.NewDerived(func(g *incr.Graph, s *configstore.Store) incr.Lookup[struct{}, *aggregate.Workload] {
	all := func(c *incr.Ctx, _ struct{}) pmap.Map[*aggregate.Workload] { return s.Registry.Workloads(c) }
	return incr.NewLookup(g, all, func(c *incr.Ctx, _ string, w *aggregate.Workload) (paths []string) {
		if !mayBeGateway(w) {
			return nil
		}
		for _, path := range configstore.MeshSelectors[Spec](c, s, w.Labels) {
			paths = append(paths, string(path))
		}
		// Any pod meets the empty selector, but only another Gateway's selector shows one to be a gateway.
		if len(paths) > 0 && w.Labels[gatewaystate.NameLabel] == "" && testedLabels.Get(c, s, labelList(w.Labels)) != labelList(nil) {
			paths = append(paths, string(emptySelector))
		}
		return paths
	})
})

// mayBeGateway rules out the pods that are in the mesh in another way. A broad selector would
// otherwise start an access review, and load Secrets, for each of their accounts.
func mayBeGateway(w *aggregate.Workload) bool {
	return !w.Ambient && !w.Proxyless && w.Labels[capture.TLSModeLabel] != capture.TLSModeIstio
}

// A podGroup is the pods of a selector that fare alike.
type podGroup struct {
	Selection
	holder     secret.Holder
	gatewayAPI string // the Gateway API Gateway that they serve instead, if any
}

// podGroups returns those of a selector, in a fixed order.
var podGroups = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, path selector.Path) (groups []podGroup) {
	seen := map[podGroup]bool{}
	for _, w := range labelled.Get(s).Get(c, struct{}{}, string(path)).All() {
		if !s.Registry.Selected(c, w.Ref) {
			continue
		}
		holder := secret.Holder{Namespace: w.Ref.Namespace, Account: cmp.Or(w.ServiceAccount, "default"), Verified: true}
		group := podGroup{SelectionOf(c, s, w), holder, w.Labels[gatewaystate.NameLabel]}
		if !seen[group] {
			seen[group], groups = true, append(groups, group)
		}
	}
	return groups
}, slices.Equal)

// checkOnPods reports what fails on the pods that a Gateway selects. While none is known, its
// selector stands for their labels.
func checkOnPods(check *configstore.Checker, o *Object) {
	var losses []loss
	groups := podGroups.Get(check.Ctx, check.Store, selector.PathOf(o.Spec.Selector))
	if len(groups) == 0 {
		losses = append(losses, mergers.Get(check.Ctx, check.Store, Selection{labels: labelList(o.Spec.Selector)}).losses[o.Ref]...)
		losses = append(losses, secretLosses(o, func(ref secret.Ref) string {
			fault := secret.FaultIn(check.Ctx, check.Gateways, o.Namespace, ref)
			if fault != "" && secret.FaultIn(check.Ctx, check.Gateways, check.Config.RootNamespace, ref) == "" {
				return ""
			}
			return fault
		})...)
	}
	for _, group := range groups {
		if group.gatewayAPI != "" {
			reason := fmt.Sprintf("has no effect on the pods of the Gateway API's Gateway %s/%s", group.holder.Namespace, group.gatewayAPI)
			losses = append(losses, loss{"spec.selector", "", reason, "add listeners to that Gateway, or select other pods"})
			continue
		}
		losses = append(losses, mergers.Get(check.Ctx, check.Store, group.Selection).losses[o.Ref]...)
		losses = append(losses, secretLosses(o, func(ref secret.Ref) string {
			return secret.Resolve(check.Ctx, check.Gateways, group.holder, ref).Fault
		})...)
	}
	reported := map[loss]bool{}
	for _, l := range losses {
		if !reported[l] {
			reported[l] = true
			check.Warn(l.field, l.value, l.reason, l.remedy)
		}
	}
}

func secretLosses(o *Object, faultOf func(secret.Ref) string) (losses []loss) {
	for _, server := range o.Spec.Servers {
		for _, ref := range secret.OfServer(server.Server).Refs() {
			if fault := faultOf(ref); fault != "" {
				losses = append(losses, loss{
					fmt.Sprintf("spec.servers[%d].tls", server.Index), "", fault + ", so the server refuses every connection",
					"put a valid Secret in the namespace of the gateway's pods, and let their service account list Secrets there",
				})
			}
		}
	}
	return losses
}
