package route

import (
	"strconv"
	"testing"

	networking "istio.io/api/networking/v1alpha3"
)

func TestUnwantedValuesMakeBoundedRoutes(t *testing.T) {
	for _, c := range []struct {
		headers   int
		proxyless bool
		want      int
	}{{5, true, 32}, {6, true, 64}, {40, true, 64}, {40, false, 1}} {
		m := &networking.HTTPMatchRequest{WithoutHeaders: map[string]*networking.StringMatch{}}
		for i := range c.headers {
			m.WithoutHeaders["h"+strconv.Itoa(i)] = &networking.StringMatch{MatchType: &networking.StringMatch_Exact{Exact: "x"}}
		}
		matches := requestMatches(m, c.proxyless)
		if len(matches) != c.want {
			t.Errorf("%+v: got %d routes", c, len(matches))
		}
		for _, match := range matches {
			if got := len(match.GetHeaders()); got != c.headers {
				t.Fatalf("%+v: a route tests only %d headers", c, got)
			}
		}
	}
}
