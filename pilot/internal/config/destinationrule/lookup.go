package destinationrule

import (
	"cmp"
	"slices"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
)

// For returns a client's rule for a host whose service is in namespace owner, or nil. Where several
// apply together it is their merger, under the name of the oldest.
func For(host configstore.Host, owner string, client configstore.Client) *Object {
	switch applying := Applying(host, owner, client); len(applying) {
	case 0:
		return nil
	case 1:
		return applying[0]
	default:
		return merged.Get(host.Ctx, host.Store, intern.Of(applying))
	}
}

type match = configstore.Match[Spec]

// Applying returns the rules behind [For], the oldest first. They are the most specific ones of the
// first of the client's, the service's and the root namespace that has any.
func Applying(host configstore.Host, owner string, client configstore.Client) []*Object {
	if host.Unconfigured() {
		return nil
	}
	config := host.Store.Config
	for step, namespace := range []string{client.Namespace, owner, config.RootNamespace} {
		general := slices.DeleteFunc(configstore.ForHost[Spec](host, namespace), func(rule match) bool {
			export := exportOf(config, rule.Object)
			// A mesh-wide default yields to the service's own rule, for its neighbours too.
			meshDefault := step == 0 && namespace == config.RootNamespace && export.Public()
			return meshDefault || !export.Reaches(namespace, client.Namespace)
		})
		if step == 0 {
			if own := selecting(host, client); len(own) > 0 && (len(general) == 0 || own[0].Specificity >= general[0].Specificity) {
				return mostSpecific(own)
			}
		}
		if len(general) > 0 {
			return mostSpecific(general)
		}
	}
	return nil
}

func exportOf(config *meshconfig.Config, rule *Object) registry.ExportTo {
	return configstore.ExportOr(rule.Spec.GetExportTo(), config.DefaultDestinationRuleExportTo)
}

// selecting returns the rules whose workload selector picks the client, the best first.
func selecting(host configstore.Host, client configstore.Client) []match {
	if len(client.Labels) == 0 {
		return nil
	}
	return configstore.ForHostSelecting[Spec](host, client.Namespace, client.Labels)
}

func mostSpecific(matches []match) (rules []*Object) {
	for _, rule := range matches {
		if rule.Specificity == matches[0].Specificity {
			rules = append(rules, rule.Object)
		}
	}
	return rules
}

// AddExceptions notes the clients for which [For] may have another answer than for this one.
func AddExceptions(to *configstore.Exceptions, host configstore.Host, owner string, client configstore.Client) {
	if client.Namespace != "" {
		to.Labels = append(to.Labels, configstore.Labels[Spec](host, client.Namespace)...)
		return
	}
	config := host.Store.Config
	for _, namespace := range configstore.Partitions[Spec](host) {
		readByAll := namespace == owner || namespace == config.RootNamespace
		if !readByAll || len(configstore.Labels[Spec](host, namespace)) > 0 {
			to.Namespaces = append(to.Namespaces, namespace)
		}
		if !readByAll {
			continue
		}
		for _, rule := range configstore.ForHost[Spec](host, namespace) {
			if export := exportOf(config, rule.Object); !export.Public() {
				to.Namespaces = append(to.Namespaces, configstore.Audiences(export, namespace)...)
			}
		}
	}
}

// DefinesSubset reports whether the client, or some that a workload selector picks, has a subset of a host.
func DefinesSubset(host configstore.Host, owner string, client configstore.Client, name string) bool {
	if slices.ContainsFunc(Applying(host, owner, client), func(rule *Object) bool { return hasSubset(rule.Spec, name) }) {
		return true
	}
	for _, namespace := range configstore.Partitions[Spec](host) {
		for _, label := range configstore.Labels[Spec](host, namespace) {
			if slices.ContainsFunc(configstore.ForHostAndLabel[Spec](host, namespace, label), func(rule match) bool { return hasSubset(rule.Spec, name) }) {
				return true
			}
		}
	}
	return false
}

// merged keeps the first traffic policy, and the first subset of each name. It is exported if any of
// its rules reaches other namespaces, so that it has an [Allowance] then.
var merged = configstore.NewMemo(func(_ *incr.Ctx, s *configstore.Store, list intern.List[*Object]) *Object {
	all := list.Slice()
	sum := *all[0]
	sum.Spec = &networking.DestinationRule{Host: all[0].Spec.GetHost(), ExportTo: []string{"."}, WorkloadSelector: all[0].Spec.GetWorkloadSelector()}
	named := map[string]bool{}
	for _, rule := range all {
		if reachesOthers(s.Config, rule) {
			sum.Spec.ExportTo = []string{"*"}
		}
		sum.Spec.TrafficPolicy = cmp.Or(sum.Spec.GetTrafficPolicy(), rule.Spec.GetTrafficPolicy())
		for _, subset := range rule.Spec.GetSubsets() {
			if !named[subset.GetName()] {
				named[subset.GetName()] = true
				sum.Spec.Subsets = append(sum.Spec.Subsets, subset)
			}
		}
	}
	return &sum
}, incr.Same)

func hasSubset(spec Spec, name string) bool {
	return slices.ContainsFunc(spec.GetSubsets(), func(s *networking.Subset) bool { return s.GetName() == name })
}
