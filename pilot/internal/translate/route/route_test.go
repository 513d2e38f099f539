package route

import (
	"testing"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

func TestMergePutsCatchAllsLast(t *testing.T) {
	routes := func(owner string, paths ...routemodel.StringMatch) []*routev3.Route {
		var rules []routemodel.HTTPRule
		for _, path := range paths {
			action := &routemodel.Action{Respond: &routemodel.Response{Status: 200}}
			rules = append(rules, routemodel.HTTPRule{Name: owner + path.Value, Match: routemodel.Match{Path: path}, Action: action})
		}
		return HTTP(rules, Context{})
	}
	prefix := func(path string) routemodel.StringMatch {
		return routemodel.StringMatch{Kind: routemodel.Prefix, Value: path}
	}
	var got []string
	for _, r := range Merge(
		routes("old", prefix("/a"), prefix("/"), prefix("/unreachable")),
		routes("new", prefix("/a/b"), routemodel.StringMatch{Kind: routemodel.Regex, Value: ".*"}),
		routes("newest", prefix("/c")),
	) {
		got = append(got, r.GetName())
	}
	if diff := cmp.Diff([]string{"old/a", "new/a/b", "newest/c", "old/", "new.*"}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestRedirectPort(t *testing.T) {
	plain, other, secure := Context{Port: 80}, Context{Port: 8080}, Context{Port: 443, TLS: true}
	for _, c := range []struct {
		redirect routemodel.Redirect
		on       Context
		want     uint16
	}{
		{routemodel.Redirect{DerivedPort: routemodel.ListenerPort}, plain, 0},
		{routemodel.Redirect{DerivedPort: routemodel.ListenerPort}, secure, 0},
		{routemodel.Redirect{DerivedPort: routemodel.ListenerPort, Host: "a"}, other, 8080},
		{routemodel.Redirect{DerivedPort: routemodel.SchemePort, Scheme: "http"}, secure, 0},
		{routemodel.Redirect{DerivedPort: routemodel.SchemePort, Scheme: "https", Host: "a"}, other, 0},
		{routemodel.Redirect{DerivedPort: routemodel.SchemePort, Scheme: "https"}, other, 443}, // or Envoy would keep 8080
		{routemodel.Redirect{Port: 80}, secure, 80},
		{routemodel.Redirect{Port: 443}, secure, 0},
		{routemodel.Redirect{Port: 443}, plain, 443},
	} {
		if got := redirectPort(&c.redirect, c.on); got != c.want {
			t.Errorf("%+v on port %d: got port %d, want %d", c.redirect, c.on.Port, got, c.want)
		}
	}
}
