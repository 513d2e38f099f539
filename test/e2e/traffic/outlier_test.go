package traffic

import (
	"net/http"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestOutlierIsEjected(t *testing.T) {
	withOutlier := func(t *testing.T, settings string) *service {
		s := newService(t)
		s.backends = s.backends[:1]
		s.addScripted(t)
		s.apply(t, trafficPolicy("outlierDetection: {baseEjectionTime: 1h, maxEjectionPercent: 50, "+settings+"}"))
		return s
	}
	for _, settings := range []string{"consecutive5xxErrors: 2", "consecutive5xxErrors: 0, consecutiveGatewayErrors: 2", "consecutive5xxErrors: 0, consecutiveErrors: 2"} {
		t.Run(settings, func(t *testing.T) {
			s := withOutlier(t, settings)
			harness.AwaitBackend(t, "scripted", s.get("/"))
			settlesOn(t, s.get("/", "fail", "1000000"), "v1")
		})
	}
	t.Run("by chosen statuses", func(t *testing.T) {
		s := withOutlier(t, "consecutive5xxErrors: 1, outlierDetectionHttpErrorCodes: [429, 404]")
		for range 20 {
			answers(t, s.get("/?status=500"), http.StatusInternalServerError)
		}
		awaitAll(t, s.get("/"), "v1", "scripted")
		answers(t, s.get("/?status=429"), http.StatusTooManyRequests)
		awaitStat(t, s.envoy, s.host+`\.outlier_detection\.ejections_active`)
	})
}

// Backends are compared once each has had 50 calls in one interval.
func TestOneOfThreeIsEjectedByFailurePercentage(t *testing.T) {
	s := newService(t).inOneZone()
	s.backends = s.backends[:2]
	s.addScripted(t)
	s.apply(t, trafficPolicy("outlierDetection: {failurePercentageThreshold: 50, consecutive5xxErrors: 0, interval: 3s, baseEjectionTime: 1h}"))
	s.withEachClient(t, func(t *testing.T, call client) {
		awaitAll(t, call(), "v1", "v2", "scripted")
		harness.Eventually(t, "the failing backend to be left out", func() (failure error) {
			for range 300 {
				if _, err := call("fail", "1000000").Once(t.Context()); err != nil {
					failure = err
				}
			}
			return failure
		})
	})
}
