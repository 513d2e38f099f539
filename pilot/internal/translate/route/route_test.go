package route

import (
	"testing"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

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
