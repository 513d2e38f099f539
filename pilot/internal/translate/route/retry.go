package route

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	previoushostsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/retry/host/previous_hosts/v3"
	previousprioritiesv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/retry/priority/previous_priorities/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

const (
	defaultAttempts = 2
	defaultRetryOn  = "connect-failure,refused-stream,unavailable,cancelled," + onStatusCodes
	onStatusCodes   = "retriable-status-codes"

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
func setRetries(action *routev3.RouteAction, retry *networking.HTTPRetry, proxyless bool) {
	if retry != nil && retry.GetAttempts() == 0 {
		return
	}
	policy := &routev3.RetryPolicy{
		RetryOn:    defaultRetryOn,
		NumRetries: wrapperspb.UInt32(uint32(cmp.Or(retry.GetAttempts(), defaultAttempts))),
	}
	action.RetryPolicy = policy
	if conditions := virtualservice.RetryConditions(retry.GetRetryOn()); len(conditions) > 0 {
		policy.RetryOn, policy.RetriableStatusCodes = splitStatusCodes(conditions)
	}
	if retry.GetBackoff() != nil {
		policy.RetryBackOff = &routev3.RetryPolicy_RetryBackOff{BaseInterval: retry.GetBackoff()}
	}
	if proxyless {
		return
	}

	policy.PerTryTimeout = retry.GetPerTryTimeout()
	elsewhere := len(action.GetHashPolicy()) == 0
	if explicit := retry.GetRetryIgnorePreviousHosts(); explicit != nil {
		elsewhere = explicit.GetValue()
	}
	if elsewhere {
		policy.RetryHostPredicate = avoidPreviousHosts
		policy.HostSelectionRetryMaxAttempts = hostPicks
	}
	if retry.GetRetryRemoteLocalities().GetValue() {
		policy.RetryPriority = avoidPreviousPriorities
	}
}

// splitStatusCodes separates the status codes that Istio allows among Envoy's named conditions.
func splitStatusCodes(conditions []string) (retryOn string, codes []uint32) {
	var names []string
	for _, condition := range conditions {
		if code, err := strconv.ParseUint(condition, 10, 32); err == nil {
			codes = append(codes, uint32(code))
			condition = onStatusCodes
		}
		if !slices.Contains(names, condition) {
			names = append(names, condition)
		}
	}
	return strings.Join(names, ","), codes
}
