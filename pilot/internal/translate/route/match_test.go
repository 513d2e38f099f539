package route

import (
	"strconv"
	"testing"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

func TestUnwantedValuesMakeBoundedRoutes(t *testing.T) {
	for _, c := range []struct {
		headers   int
		proxyless bool
		want      int
	}{{5, true, 32}, {6, true, 64}, {40, true, 64}, {40, false, 1}} {
		var m routemodel.Match
		for i := range c.headers {
			unwanted := routemodel.StringMatch{Kind: routemodel.Exact, Value: "x"}
			m.WithoutHeaders = append(m.WithoutHeaders, routemodel.NamedMatch{Name: "h" + strconv.Itoa(i), StringMatch: unwanted})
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
