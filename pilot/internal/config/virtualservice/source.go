package virtualservice

import (
	"iter"

	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

// Sources returns the namespaces and labels by which some routes tell their clients apart.
func Sources(routes *routemodel.Routes) (tested configstore.Exceptions) {
	add := func(client routemodel.Client) {
		tested.Labels = configstore.AppendLabelTests(tested.Labels, client.Labels)
		if client.Namespace != "" {
			tested.Namespaces = append(tested.Namespaces, client.Namespace)
		}
	}
	for _, rule := range routes.HTTP {
		add(rule.Client)
	}
	for _, rule := range routes.TLS {
		add(rule.Client)
	}
	for _, rule := range routes.TCP {
		add(rule.Client)
	}
	return tested
}

func clientLabels(rule *Object) (tests []string) {
	for _, m := range clientMatches(rule.Spec) {
		tests = configstore.AppendLabelTests(tests, m.GetSourceLabels())
	}
	return tests
}

// A matchPlace is where a match is in a VirtualService.
type matchPlace struct {
	protocol    string
	rule, index int
}

// clientMatches yields the matches of every protocol.
func clientMatches(spec Spec) iter.Seq2[matchPlace, clientMatch] {
	return func(yield func(matchPlace, clientMatch) bool) {
		_ = yieldMatches(yield, "http", spec.GetHttp()) && yieldMatches(yield, "tls", spec.GetTls()) && yieldMatches(yield, "tcp", spec.GetTcp())
	}
}

func yieldMatches[M clientMatch, R interface{ GetMatch() []M }](yield func(matchPlace, clientMatch) bool, protocol string, rules []R) bool {
	for i, rule := range rules {
		for j, m := range rule.GetMatch() {
			if !yield(matchPlace{protocol, i, j}, m) {
				return false
			}
		}
	}
	return true
}
