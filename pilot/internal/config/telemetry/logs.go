package telemetry

import (
	"cmp"
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

// An AccessLog is one that a proxy keeps.
type AccessLog struct {
	Provider *meshconfig.Provider
	Filter   string // a CEL expression; empty for every request
}

// resolveLogs starts from the default providers, or else from accessLogFile. A level that names
// providers replaces those that it inherits. A rule that names none is for all that are in force.
func resolveLogs(config *meshconfig.Config, levels []*Object, side Side) intern.List[AccessLog] {
	providers := providersNamed(config, config.DefaultProviders.AccessLogs, meshconfig.AccessLogs)
	if len(config.DefaultProviders.AccessLogs) == 0 && config.AccessLog != nil {
		providers = append(providers, config.AccessLog)
	}
	filters, disabled := map[*meshconfig.Provider]string{}, map[*meshconfig.Provider]bool{}
	for _, level := range levels {
		replaced := false
		for _, r := range level.Spec.AccessLogging {
			if !side.matches(r.GetMatch().GetMode()) {
				continue
			}
			subjects := providers
			if namesProviders(r) {
				if !replaced {
					providers, replaced = nil, true
				}
				subjects = providersOf(config, r, meshconfig.AccessLogs)
				providers = append(providers, subjects...)
			}
			for _, p := range subjects {
				disabled[p] = r.GetDisabled().GetValue()
				if namesProviders(r) || r.GetFilter() != nil {
					filters[p] = r.GetFilter().GetExpression()
				}
			}
		}
	}
	var logs []AccessLog
	for _, p := range providers {
		if !disabled[p] {
			logs = append(logs, AccessLog{p, filters[p]})
		}
	}
	slices.SortFunc(logs, func(a, b AccessLog) int { return cmp.Compare(a.Provider.Name, b.Provider.Name) })
	return intern.Of(slices.Compact(logs))
}
