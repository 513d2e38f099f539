package gatewayrules

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
)

// HTTP compiles the rules of an HTTPRoute. unreadable lists the fields that were lost in decoding it.
func HTTP(rules []gatewayv1.HTTPRouteRule, unreadable []registry.Problem) *Rules {
	return compile(httpRoute, orOne(rules), unreadable, func(c compiler, f validate.Field, written gatewayv1.HTTPRouteRule) {
		f.At("matches").AtMost(len(written.Matches), maxMatches, "matches")
		for i, m := range orOne(written.Matches) {
			at := f.At("matches").Item(i)
			c.addMatch(at, func() match { return httpMatch(at, m) })
		}
		c.forward(f, written)
	})
}

// forward compiles all of a rule but its matches, which it needs.
func (c compiler) forward(f validate.Field, written gatewayv1.HTTPRouteRule) {
	c.setName(f, written.Name)
	c.action.Forward = &routemodel.Forward{Retry: retry(f.At("retry"), written.Retry)}
	setTimeouts(f.At("timeouts"), c.action.Forward, written)
	c.filters(f.At("filters"), written.Filters)
	f.At("backendRefs").AtMost(len(written.BackendRefs), maxItems, "backends")
	for i, b := range written.BackendRefs {
		at := f.At("backendRefs").Item(i)
		c.addBackend(at, b.BackendRef, c.backendFilters(at.At("filters"), b.Filters))
	}
	if c.action.Redirect != nil && len(written.BackendRefs) > 0 {
		f.At("backendRefs").ClashesWith("a RequestRedirect filter")
	}
	if written.SessionPersistence != nil {
		f.At("sessionPersistence").Unsupported("", "the rule is not served", "remove it, and set consistentHash in a DestinationRule")
	}
}

func setTimeouts(f validate.Field, forward *routemodel.Forward, written gatewayv1.HTTPRouteRule) {
	if written.Timeouts == nil {
		return
	}
	whole, each := duration(f.At("request"), written.Timeouts.Request), duration(f.At("backendRequest"), written.Timeouts.BackendRequest)
	forward.Timeout = whole
	switch {
	case whole != 0 && each > whole:
		f.At("backendRequest").Invalid(string(*written.Timeouts.BackendRequest), "is longer than the request's timeout", "shorten it")
	case written.Retry != nil && forward.Retry.Attempts > 0:
		forward.Retry.PerTryTimeout = each
	case each != 0:
		forward.Timeout = each // unlike Envoy's timeout of a try, it also covers the response's body
	}
}

func retry(f validate.Field, written *gatewayv1.HTTPRouteRetry) routemodel.Retry {
	const maxAttempts, leastStatus, mostStatus, unavailable = 1000, 400, 599, 503
	policy := routemodel.DefaultRetry()
	if written == nil {
		return policy
	}
	attempts := ptr.Deref(written.Attempts, int(policy.Attempts))
	validate.Within(f.At("attempts"), attempts, 0, maxAttempts)
	policy.Attempts, policy.On = uint32(attempts), []string{"connect-failure", "refused-stream", "reset", routemodel.OnStatuses}
	for i, status := range written.Codes {
		validate.Within(f.At("codes").Item(i), int(status), leastStatus, mostStatus)
		policy.Statuses = append(policy.Statuses, uint32(status))
	}
	if slices.Contains(policy.Statuses, unavailable) {
		policy.On = append(policy.On, "unavailable") // gRPC's word for it
	}
	policy.Backoff = duration(f.At("backoff"), written.Backoff)
	if attempts == 0 {
		return routemodel.Retry{}
	}
	if policy.Backoff != 0 {
		f.At("backoff").Warn(string(*written.Backoff), "is not a minimum: Envoy waits a random time up to it, and up to more before later retries",
			"allow for earlier retries, or remove it")
	}
	return policy
}

var durationText = regexp.MustCompile(`^([0-9]{1,5}(h|m|s|ms)){1,4}$`)

func duration(f validate.Field, written *gatewayv1.Duration) routemodel.Duration {
	if written == nil {
		return 0
	}
	length, err := time.ParseDuration(string(*written))
	switch {
	case err != nil || !durationText.MatchString(string(*written)):
		f.Invalid(string(*written), "not a duration", "write whole numbers with h, m, s or ms, such as 1m30s")
	case length > validate.MaxDuration:
		f.Invalid(string(*written), "out of range", fmt.Sprintf("use at most %dh, or 0s for no limit", int(validate.MaxDuration.Hours())))
	}
	return routemodel.Duration(length)
}
