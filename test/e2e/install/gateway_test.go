package install_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

const (
	shopHost = "shop.example"
	edgePods = "gateway.networking.k8s.io/gateway-name=edge"
)

// The Gateway API's CRDs arrive only now. By this step web is STRICT, and legacy.example.test exists.
func (c cluster) gateways(t *testing.T) {
	c.InstallGatewayCRDs(t, "standard")
	authority := c.rotateCertificate(t)
	c.applyFile(t, "shop", "gateway-api.yaml")
	c.applyFile(t, "shop", "ingress.yaml")
	c.applyFile(t, "shop", "egress.yaml")
	edge, ingress := c.gatewayAddress(t, "edge")+":443", c.balancerAddress(t, system, "istio-ingressgateway")+":443"

	t.Run("HTTPS reaches a STRICT Service through each API", func(t *testing.T) {
		for address, account := range map[string]string{edge: "shop/sa/edge-fairway", ingress: system + "/sa/istio-ingressgateway"} {
			awaitCertificate(t, address, authority)
			awaitHeader(t, fromOutside(address), "X-Forwarded-Client-Cert", "URI=spiffe://cluster.local/ns/"+account)
		}
	})
	t.Run("egress passes through a gateway", func(t *testing.T) {
		// The backend has no sidecar, so only the gateway can have seen the client's certificate.
		call := c.CallFrom(c.AwaitPod(t, "shop", "app=client"), echo.Request{Address: "legacy.example.test:80"})
		awaitHeader(t, call, "X-Forwarded-Client-Cert", "By=spiffe://cluster.local/ns/shop/sa/egress")
	})
	t.Run("the page works through port forwarding", c.page)
	t.Run("a proxy gets a key only once it is entitled", func(t *testing.T) { c.entitleEgress(t, authority) })
	t.Run("no request is lost", func(t *testing.T) { c.changeGatewaysWithoutLoss(t, edge, ingress) })
	t.Run("Bookinfo's gateway files work unchanged", c.serveBookinfo)
	t.Run("Istio's gateway chart works unchanged", c.installIstiosChart)
	t.Run("a Gateway's pods go with it", func(t *testing.T) {
		c.Kubectl(t, "delete", "-n", "shop", "-f", "test/e2e/install/testdata/gateway-api.yaml", "-f", "test/e2e/install/testdata/egress.yaml", "--wait=false")
		harness.Eventually(t, "the Gateway's objects to go", func() error {
			if left := c.Kubectl(t, "get", "-n", "shop", "deployments,services,serviceaccounts", "-l", edgePods, "-o=name"); left != "" {
				return fmt.Errorf("left: %s", left)
			}
			return nil
		})
	})
}

// gatewayAddress waits for a Gateway of the namespace "shop" to be programmed.
func (c cluster) gatewayAddress(t *testing.T, name string) string {
	t.Helper()
	c.Kubectl(t, "wait", "-n", "shop", "gtw/"+name, "--for=condition=Programmed", "--timeout="+harness.Patience.String())
	return c.Kubectl(t, "get", "-n", "shop", "gtw/"+name, "-o=jsonpath={.status.addresses[0].value}")
}

// balancerAddress is for a Service that Helm has waited for.
func (c cluster) balancerAddress(t *testing.T, namespace, service string) string {
	t.Helper()
	return c.Kubectl(t, "get", "-n", namespace, "service/"+service, "-o=jsonpath={.status.loadBalancer.ingress[0].ip}")
}

func (c cluster) entitleEgress(t *testing.T, authority *testpki.Authority) {
	pod := c.AwaitPod(t, "shop", "istio=egress")
	address := pod.Status.PodIP + ":443"
	admin := &http.Client{Transport: &http.Transport{DialContext: c.Network(t, pod).DialContext, DisableKeepAlives: true}}
	holdsKey := func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:15000/certs", nil)
		harness.Must(t, err)
		response, err := admin.Do(request)
		harness.Must(t, err)
		defer response.Body.Close()
		certificates, err := io.ReadAll(response.Body)
		harness.Must(t, err)
		return strings.Contains(string(certificates), shopHost)
	}
	if err := handshake(t.Context(), address, authority); err == nil {
		t.Error("it serves the Secret's certificate")
	}
	if holdsKey() {
		t.Error("its Envoy holds the Secret's certificate")
	}
	c.Kubectl(t, "create", "-n", "shop", "role", "egress", "--verb=list", "--resource=secrets")
	c.Kubectl(t, "create", "-n", "shop", "rolebinding", "egress", "--role=egress", "--serviceaccount=shop:egress")
	awaitCertificate(t, address, authority)
	if !holdsKey() {
		t.Error("Envoy does not list the certificate that it serves")
	}
}

func (c cluster) changeGatewaysWithoutLoss(t *testing.T, addresses ...string) {
	var loads []*harness.Load
	for _, address := range addresses {
		loads = append(loads, harness.StartLoad(t, fromOutside(address)))
	}
	// To a backend that the gateways have no cluster for yet.
	c.Apply(t, "shop", `{apiVersion: v1, kind: Service, metadata: {name: web-next}, spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}]}}`)
	harness.AwaitBackend(t, "web", c.CallFrom(c.AwaitPod(t, "shop", "app=client"), echo.Request{Address: "web-next:80"}))
	c.Kubectl(t, "patch", "-n", "shop", "httproute/web", "--type=merge", "-p", `{"spec": {"rules": [{"backendRefs": [{"name": "web-next", "port": 80}],
		"filters": [{"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "route", "value": "next"}]}}]}]}}`)
	c.Kubectl(t, "patch", "-n", "shop", "virtualservice/ingress", "--type=merge", "-p",
		`{"spec": {"http": [{"route": [{"destination": {"host": "web-next"}}], "headers": {"request": {"set": {"route": "next"}}}}]}}`)
	authority := c.rotateCertificate(t)
	for _, address := range addresses {
		awaitHeader(t, fromOutside(address), "Route", "next")
		awaitCertificate(t, address, authority)
	}

	oldEdge, oldIngress := c.Pods(t, "shop", edgePods), c.Pods(t, system, "istio=ingressgateway")
	c.Kubectl(t, "rollout", "restart", "-n", "shop", "deployment/edge-fairway")
	c.Kubectl(t, "rollout", "restart", "-n", system, "deployment/istio-ingressgateway")
	c.awaitGone(t, oldEdge)
	c.awaitGone(t, oldIngress)
	for _, load := range loads {
		t.Logf("%d requests", load.StopWithoutLoss(t).Sent)
	}
}

// rotateCertificate gives both gateways a certificate from a new authority.
func (c cluster) rotateCertificate(t *testing.T) *testpki.Authority {
	t.Helper()
	authority := testpki.NewAuthority(t)
	pair := authority.Issue(shopHost)
	for _, namespace := range []string{"shop", system} {
		c.Apply(t, namespace, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: cert}, stringData: {tls.crt: %q, tls.key: %q}}", pair.Cert, pair.Key))
	}
	return authority
}

func fromOutside(address string) echo.Call {
	return echo.Request{Protocol: echo.HTTPS, Address: address, Host: shopHost}.Do
}

func handshake(ctx context.Context, address string, authority *testpki.Authority) error {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience/10)
	defer cancel()
	conn, err := (&tls.Dialer{Config: &tls.Config{ServerName: shopHost, RootCAs: authority.Pool()}}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func awaitCertificate(t *testing.T, address string, authority *testpki.Authority) {
	t.Helper()
	harness.Eventually(t, "the certificate at "+address, func() error { return handshake(t.Context(), address, authority) })
}

func awaitHeader(t *testing.T, call echo.Call, name, part string) {
	t.Helper()
	harness.Eventually(t, "the backend to see "+part, func() error {
		reply, err := call.Once(t.Context())
		if err == nil && !strings.Contains(reply.Header.Get(name), part) {
			return fmt.Errorf("%s is %q", name, reply.Header.Get(name))
		}
		return err
	})
}
