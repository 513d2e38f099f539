package install_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// The pods of web stand in for Bookinfo's.
const productpage = `{apiVersion: v1, kind: Service, metadata: {name: productpage},
  spec: {selector: {app: web}, ports: [{name: http, port: 9080, targetPort: 8080}]}}`

func (c cluster) serveBookinfo(t *testing.T) {
	files := []string{
		"--filename=" + harness.IstioFile(t, "samples/bookinfo/networking/bookinfo-gateway.yaml"),
		"--filename=" + harness.IstioFile(t, "samples/bookinfo/gateway-api/bookinfo-gateway.yaml"),
	}
	c.Apply(t, "shop", productpage)
	c.Kubectl(t, append([]string{"apply", "-n", "shop"}, files...)...)
	for _, ip := range []string{c.balancerAddress(t, system, "istio-ingressgateway"), c.gatewayAddress(t, "bookinfo-gateway")} {
		for _, path := range []string{"/productpage", "/static/a.css", "/login", "/logout", "/api/v1/products/1"} {
			harness.AwaitBackend(t, "web", echo.Request{Address: ip + ":80", Path: path}.Do)
		}
		_, err := echo.Call(echo.Request{Address: ip + ":80", Path: "/productpage/other"}.Do).Once(t.Context())
		if status, ok := errors.AsType[*echo.StatusError](err); !ok || status.Code != http.StatusNotFound {
			t.Errorf("a path without a route, at %s: %v", ip, err)
		}
	}
	c.Kubectl(t, append([]string{"delete", "-n", "shop"}, files...)...)
}

// The chart gives its account the right to Secrets itself.
func (c cluster) installIstiosChart(t *testing.T) {
	c.Helm(t, "install", "istio-ingress", harness.IstioFile(t, "manifests/charts/gateway"), "-n", "shop", "--wait")
	c.Kubectl(t, "patch", "-n", "shop", "gateways.networking.istio.io/ingress", "--type=merge", "-p", `{"spec": {"selector": {"istio": "ingress"}}}`)
	awaitHeader(t, fromOutside(c.balancerAddress(t, "shop", "istio-ingress")+":443"),
		"X-Forwarded-Client-Cert", "URI=spiffe://cluster.local/ns/shop/sa/istio-ingress")
	c.Helm(t, "uninstall", "istio-ingress", "-n", "shop")
}
