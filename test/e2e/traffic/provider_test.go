package traffic

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	rpcstatus "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// judges are an ext_authz server of each protocol. They answer as a request's header x-verdict says.
type judges struct {
	http, grpc netip.AddrPort
	closedPort int
}

const paymentRequired = http.StatusPaymentRequired // what only a judge says

func startJudges(t *testing.T) judges {
	t.Helper()
	ip := harness.NewIP(t)
	listener, err := net.Listen("tcp", harness.HostPort(ip, 0))
	harness.Must(t, err)
	server := grpc.NewServer()
	authv3.RegisterAuthorizationServer(server, grpcJudge{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return judges{serveOn(t, ip, http.HandlerFunc(judgeOverHTTP)), netip.MustParseAddrPort(listener.Addr().String()), harness.FreePort(t)}
}

func judgeOverHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	switch r.Header.Get("x-verdict") {
	case "slow":
		<-r.Context().Done()
	case "allow":
		w.Header().Set("x-judged", strings.TrimSpace(r.URL.Path+" "+r.Header.Get("x-method")+" "+r.Header.Get("x-user")))
		w.Header().Set("x-unlisted", "yes")
		if session := r.Header.Get("x-session"); session != "" {
			w.Header().Set("authorization", "Bearer "+session)
		}
	default:
		w.WriteHeader(paymentRequired)
	}
}

type grpcJudge struct {
	authv3.UnimplementedAuthorizationServer
}

func (grpcJudge) Check(ctx context.Context, r *authv3.CheckRequest) (*authv3.CheckResponse, error) {
	request := r.GetAttributes().GetRequest().GetHttp()
	switch request.GetHeaders()["x-verdict"] {
	case "slow":
		<-ctx.Done()
		return nil, ctx.Err()
	case "allow":
		judged := []*corev3.HeaderValueOption{{Header: &corev3.HeaderValue{Key: "x-judged", Value: request.GetPath()}}}
		return &authv3.CheckResponse{Status: new(rpcstatus.Status), HttpResponse: &authv3.CheckResponse_OkResponse{OkResponse: &authv3.OkHttpResponse{Headers: judged}}}, nil
	}
	return &authv3.CheckResponse{
		Status:       &rpcstatus.Status{Code: int32(codes.PermissionDenied)},
		HttpResponse: &authv3.CheckResponse_DeniedResponse{DeniedResponse: &authv3.DeniedHttpResponse{Status: &typev3.HttpStatus{Code: paymentRequired}}},
	}, nil
}

func (j judges) entry() object {
	return serviceEntry(fmt.Sprintf(`{hosts: [judge.example], resolution: STATIC, endpoints: [{address: %s}], ports: [
		{number: %d, name: http, protocol: HTTP}, {number: %d, name: grpc, protocol: GRPC}, {number: %d, name: closed, protocol: HTTP}]}`,
		j.http.Addr(), j.http.Port(), j.grpc.Port(), j.closedPort))
}

// providers are named after their protocol and their settings.
func (j judges) providers() string {
	var all []string
	for name, p := range map[string]struct {
		kind, fields string
		port         uint16
	}{
		"http": {"envoyExtAuthzHttp", `pathPrefix: /check, includeRequestHeadersInCheck: [X-Verdict, "x-se*", "*-user"],
			includeAdditionalHeadersInCheck: {x-method: "%REQ(:METHOD)%"}, headersToUpstreamOnAllow: [x-judged, authorization], `, j.http.Port()},
		"grpc": {"envoyExtAuthzGrpc", "includeRequestBodyInCheck: {maxRequestBytes: 1024, packAsBytes: true}, ", j.grpc.Port()},
	} {
		for suffix, fields := range map[string]string{
			"":          fmt.Sprint("port: ", p.port),
			"-hasty":    fmt.Sprint("timeout: 50ms, port: ", p.port),
			"-down":     fmt.Sprint(`statusOnError: "503", port: `, j.closedPort),
			"-optional": fmt.Sprint("failOpen: true, port: ", j.closedPort),
			"-unserved": "port: 2",
		} {
			all = append(all, fmt.Sprintf("{name: %s, %s: {service: judge.example, %s%s}}", name+suffix, p.kind, p.fields, fields))
		}
	}
	return strings.ReplaceAll(strings.Join(all, ", "), "\t", " ")
}

func custom(provider, path string) string {
	return fmt.Sprintf(`action: CUSTOM, provider: {name: %s}, rules: [{to: [{operation: {ports: ["%d"], paths: [%q]}}]}]`, provider, httpPort, path)
}

func judged(path, verdict string) echo.Request {
	return echo.Request{Path: path, Header: header("x-verdict", verdict)}
}

func (d door) testProviders(t *testing.T) {
	for protocol, seen := range map[string]string{"http": "/check/http GET", "grpc": "/grpc"} {
		path := "/" + protocol
		d.guard(t, "", custom(protocol, path), custom(protocol+"-hasty", path+"/hasty"), custom(protocol+"-down", path+"/down"))
		d.await(t, map[string]expectation{
			"allow":      {judged(path, "allow"), admitted},
			"deny":       {judged(path, "deny"), paymentRequired},
			"slow":       {judged(path+"/hasty", "slow"), forbidden},
			"down":       {judged(path+"/down", "allow"), http.StatusServiceUnavailable},
			"not judged": {judged("/other", "deny"), admitted},
		})
		got := reply(t, d.call(judged(path, "allow")))
		equal(t, "the judge's header", values(got, "x-judged"), seen)
		equal(t, "a header that is not listed", values(got, "x-unlisted"), "")
		d.awaitTCP(t, true)

		d.guard(t, "", custom(protocol+"-optional", path+"/down"), custom(protocol+"-unserved", "/unserved"), custom("nobody", "/missing"))
		d.await(t, map[string]expectation{
			"down, with failOpen": {judged(path+"/down", "deny"), admitted},
			"no such port":        {judged("/unserved", "allow"), forbidden},
			"no such provider":    {judged("/missing", "allow"), forbidden},
		})
		d.AwaitLog(t, `msg=problem object="AuthorizationPolicy `+d.namespace+`/policy-1.*`+protocol+`-unserved`)
	}
	d.AwaitLog(t, `msg=problem object="AuthorizationPolicy `+d.namespace+`/policy-2.*spec.provider.name.*nobody`)

	d.guard(t, "", "action: CUSTOM, provider: {name: grpc}, rules: [{}]", "action: DENY, rules: ["+asking("paths: [/denied]")+"]")
	d.await(t, map[string]expectation{"allowed": {judged("/", "allow"), admitted}, "allowed, but not by DENY": {judged("/denied", "allow"), forbidden}})
	d.awaitTCP(t, false)
}

func (d door) testProvidersAndTokens(t *testing.T) {
	s := newSigner(t, "sessions", "")
	d.guard(t, s.rule(t, toUser), custom("http", "*"), withAnyToken)
	session := echo.Request{Path: "/", Header: header("x-verdict", "allow", "x-session", s.token(t, ""), "x-user", "root")}
	d.await(t, map[string]expectation{
		"a session for a token": {session, admitted}, "no session": {judged("/", "allow"), forbidden},
		// This route is found only after the token has been verified.
		"allowed on a route by claims": {on("/members", s.request(t, "", "x-verdict", "allow")), admitted},
		"denied on a route by claims":  {on("/members", s.request(t, "", "x-verdict", "deny")), paymentRequired},
		"allowed without a route":      {on("/missing", s.request(t, "", "x-verdict", "allow")), http.StatusNotFound},
	})
	got := reply(t, d.call(session))
	equal(t, "what the judge saw", values(got, "x-judged"), "/check/ GET")
	equal(t, "the claim", values(got, "x-user"), "alice")
}
