package route

import (
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	previoushostsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/retry/host/previous_hosts/v3"
	previousprioritiesv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/retry/priority/previous_priorities/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

const (
	// hostPicks is how often a retry asks the balancer for a host that it has not tried.
	hostPicks = 5
	// attemptsPerPriority is how many attempts go to one locality before the next is tried.
	attemptsPerPriority = 2
)

var (
	avoidPreviousHosts = []*routev3.RetryPolicy_RetryHostPredicate{{
		Name:       "envoy.retry_host_predicates.previous_hosts",
		ConfigType: &routev3.RetryPolicy_RetryHostPredicate_TypedConfig{TypedConfig: typed.Any(&previoushostsv3.PreviousHostsPredicate{})},
	}}
	avoidPreviousPriorities = &routev3.RetryPolicy_RetryPriority{
		Name: "envoy.retry_priorities.previous_priorities",
		ConfigType: &routev3.RetryPolicy_RetryPriority_TypedConfig{
			TypedConfig: typed.Any(&previousprioritiesv3.PreviousPrioritiesConfig{UpdateFrequency: attemptsPerPriority}),
		},
	}
)

// setRetries expects the action's hash policy to be set: by default, a retry keeps its affinity.
func setRetries(action *routev3.RouteAction, retry routemodel.Retry, proxyless bool) {
	if retry.Attempts == 0 {
		return
	}
	policy := &routev3.RetryPolicy{
		RetryOn: strings.Join(retry.On, ","), RetriableStatusCodes: retry.Statuses, NumRetries: wrapperspb.UInt32(retry.Attempts),
	}
	action.RetryPolicy = policy
	if retry.Backoff != 0 {
		policy.RetryBackOff = &routev3.RetryPolicy_RetryBackOff{BaseInterval: optional(retry.Backoff)}
	}
	if proxyless {
		return
	}

	policy.PerTryTimeout = optional(retry.PerTryTimeout)
	elsewhere := len(action.GetHashPolicy()) == 0
	if retry.OtherHosts != nil {
		elsewhere = *retry.OtherHosts
	}
	if elsewhere {
		policy.RetryHostPredicate = avoidPreviousHosts
		policy.HostSelectionRetryMaxAttempts = hostPicks
	}
	if retry.OtherLocalities {
		policy.RetryPriority = avoidPreviousPriorities
	}
}
