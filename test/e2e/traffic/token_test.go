package traffic

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

const (
	admitted     = http.StatusOK
	unauthorized = http.StatusUnauthorized
	forbidden    = http.StatusForbidden

	withAnyToken = `rules: [{from: [{source: {requestPrincipals: ["*"]}}]}]`
	toUser       = "outputClaimToHeaders: [{header: X-User, claim: sub}]"
)

var garbage = echo.Request{Header: header("authorization", "Bearer garbage", "x-user", "root")}

func values(r echo.Reply, name string) string { return strings.Join(r.Header.Values(name), ",") }

func on(path string, r echo.Request) echo.Request {
	r.Path = path
	return r
}

func (d door) testTokens(t *testing.T) {
	server := startKeyServer(t, harness.HostIP)
	s := newSigner(t, "tokens", "one")
	server.publish(t, s)
	rule := `{issuer: tokens, audiences: [shop], jwksUri: "` + server.url + `/keys", outputPayloadToHeader: x-payload, outputClaimToHeaders: [
		{header: X-User, claim: sub}, {header: x-team, claim: org.team}, {header: x-tier, claim: "https://example.com/tier"}]}`
	cases := map[string]expectation{
		"none":           {echo.Request{}, admitted},
		"good":           {s.request(t, ""), admitted},
		"expired":        {s.request(t, claims(fmt.Sprint(`"exp": `, time.Now().Add(-time.Hour).Unix()))), unauthorized},
		"wrong issuer":   {s.request(t, `"iss": "other"`), unauthorized},
		"wrong audience": {s.request(t, `"aud": "other"`), forbidden},
		"bad signature":  {newSigner(t, "tokens", "one").request(t, ""), unauthorized},
		"garbage":        {garbage, unauthorized},
	}
	d.guard(t, rule)
	d.await(t, cases)

	forged := []string{"x-user", "root", "x_user", "root", "x-team", "root", "x-payload", "root"}
	got := reply(t, d.call(s.request(t, `"https://example.com/tier": "gold"`, forged...)))
	payload, _ := base64.RawURLEncoding.DecodeString(values(got, "x-payload"))
	equal(t, "the payload has the subject", strings.Contains(string(payload), `"sub":"alice"`), true)
	equal(t, "the claim", values(got, "x-user"), "alice")
	equal(t, "a claim that is named by a URL", values(got, "x-tier"), "gold")
	equal(t, "a claim that the token lacks", values(got, "x-team"), "")
	equal(t, "the token", values(got, "authorization"), "")
	equal(t, "a nested claim", values(reply(t, d.call(s.request(t, `"org": {"team": "ops"}`))), "x-team"), "ops")
	preflight := header(append(forged, "origin", "http://a.example", "access-control-request-method", "GET")...)
	for _, r := range []echo.Request{{Header: header(forged...)}, {Method: http.MethodOptions, Header: preflight}} {
		got := reply(t, d.call(r))
		equal(t, "forged headers without a token", values(got, "x-user")+values(got, "x_user")+values(got, "x-team")+values(got, "x-payload"), "")
	}

	d.guard(t, rule, withAnyToken)
	cases["none"] = expectation{echo.Request{}, forbidden}
	d.await(t, cases)
}

func (d door) testRotation(t *testing.T) {
	server := startKeyServer(t, harness.HostIP)
	old, next := newSigner(t, server.url, "old"), newSigner(t, server.url, "next")
	accepts := func(ofOld, ofNext int) {
		t.Helper()
		d.await(t, map[string]expectation{"none": {echo.Request{}, admitted}, "old": {old.request(t, ""), ofOld}, "next": {next.request(t, ""), ofNext}})
	}
	server.publish(t, old)
	d.guard(t, fmt.Sprintf("{issuer: %q}", server.url)) // by discovery
	accepts(admitted, unauthorized)
	d.awaitTCP(t, true)

	const changes = `^listener_manager\.listener_(modified|added|in_place_updated)$`
	before := d.envoy.Stat(t, changes)
	load := harness.StartLoad(t, d.call(old.request(t, "")))
	server.publish(t, old, next)
	accepts(admitted, admitted)
	load.AwaitMore(t, 10)
	load.StopWithoutLoss(t)
	server.publish(t, next)
	accepts(unauthorized, admitted)
	server.publish(t)
	accepts(unauthorized, unauthorized)
	equal(t, "changes to listeners, which close connections", d.envoy.Stat(t, changes)-before, 0)
}

func (d door) testFetches(t *testing.T) {
	server, private := startKeyServer(t, harness.HostIP), startKeyServer(t, harness.NewIP(t))
	late, hidden, stalled, inline := newSigner(t, "late", ""), newSigner(t, "hidden", ""), newSigner(t, "stalled", ""), newSigner(t, "inline", "")
	private.publish(t, hidden)
	d.guard(t, fmt.Sprintf(`{issuer: late, jwksUri: "%s/keys"}, {issuer: hidden, jwksUri: "%s/keys"}, {issuer: stalled, timeout: 30s, jwksUri: "%[1]s/stalled"}, `,
		server.url, private.url)+inline.rule(t, ""))
	cases := map[string]expectation{
		"none": {echo.Request{}, admitted}, "inline": {inline.request(t, ""), admitted},
		"late": {late.request(t, ""), unauthorized}, "hidden": {hidden.request(t, ""), unauthorized}, "stalled": {stalled.request(t, ""), unauthorized},
	}
	d.await(t, cases)
	d.AwaitLog(t, `msg=problem .*jwtRules\[0\].jwksUri.*status 503.*tokens are refused`)
	d.AwaitLog(t, `msg=problem .*jwtRules\[1\].jwksUri.*no public address.*--jwksAllow`)

	server.publish(t, late)
	cases["late"] = expectation{late.request(t, ""), admitted}
	d.await(t, cases)
	server.keys.Store(nil)
	d.AwaitLog(t, `msg=problem .*jwtRules\[0\].jwksUri.*status 503.*the last keys are used`)
	reply(t, d.call(late.request(t, "")))
	equal(t, "requests to an address that is not allowed", private.requests.Load(), 0)
}

func (d door) testFailsClosed(t *testing.T) {
	s := newSigner(t, "closed", "")
	d.guard(t, s.rule(t, ""))
	d.await(t, map[string]expectation{"none": {echo.Request{}, admitted}, "good": {s.request(t, ""), admitted}, "garbage": {garbage, unauthorized}})
	d.awaitTCP(t, true)
	d.guard(t, s.rule(t, toUser))
	d.awaitTCP(t, false)
	d.guard(t, "")
	d.await(t, map[string]expectation{"garbage": {garbage, admitted}})
	d.awaitTCP(t, true)

	d.guard(t, s.rule(t, "")+`, {issuer: other, jwks: '{"keys": []}'}`)
	d.await(t, map[string]expectation{"none": {echo.Request{}, forbidden}, "good": {s.request(t, ""), forbidden}})
	d.awaitTCP(t, false)
}

func (d door) testLocations(t *testing.T) {
	s := newSigner(t, "locations", "")
	d.guard(t, s.rule(t, `fromHeaders: [{name: X-Token, prefix: "Token "}], fromParams: [token], fromCookies: [session], forwardOriginalToken: true`), withAnyToken)
	cases := map[string]expectation{"the default place": {s.request(t, ""), forbidden}}
	for token, status := range map[string]int{s.token(t, ""): admitted, "garbage": unauthorized} {
		cases["header "+token] = expectation{echo.Request{Header: header("x-token", "Token "+token)}, status}
		cases["query "+token] = expectation{echo.Request{Path: "/?token=" + token}, status}
		cases["cookie "+token] = expectation{echo.Request{Header: header("cookie", "a=b; session="+token)}, status}
	}
	d.await(t, cases)
	sent := "Token " + s.token(t, "")
	equal(t, "the forwarded token", values(reply(t, d.call(echo.Request{Header: header("x-token", sent)})), "x-token"), sent)
}

func (d door) testSeveralRules(t *testing.T) {
	first, second, device := newSigner(t, "first", ""), newSigner(t, "second", ""), newSigner(t, "device", "")
	const ofDevice = "fromHeaders: [{name: x-device}], outputClaimToHeaders: [{header: x-device-id, claim: sub}]"
	users := first.rule(t, toUser+", forwardOriginalToken: true") + ", " + second.rule(t, toUser) + ", "
	d.guard(t, users+first.rule(t, toUser+", forwardOriginalToken: true, audiences: [shop]")+", "+device.rule(t, ofDevice))
	both := first.request(t, "", "x-device", device.token(t, `"sub": "phone"`))
	d.await(t, map[string]expectation{
		"none": {echo.Request{}, admitted}, "first": {first.request(t, ""), admitted}, "second": {second.request(t, ""), admitted}, "both": {both, admitted},
		"in the wrong place":    {device.request(t, ""), unauthorized},
		"a good one, a bad one": {first.request(t, "", "x-device", "garbage"), unauthorized},
	})
	for _, r := range []echo.Request{first.request(t, ""), second.request(t, ""), both} {
		equal(t, "a header that several rules fill", values(reply(t, d.call(r)), "x-user"), "alice")
	}
	equal(t, "the other token's header", values(reply(t, d.call(both)), "x-device-id"), "phone")

	d.guard(t, first.rule(t, "")+", "+device.rule(t, `fromHeaders: [{name: authorization, prefix: "Bearer "}, {name: x-device}]`))
	d.await(t, map[string]expectation{
		"none": {echo.Request{}, admitted}, "both": {both, admitted}, "in a place of two rules": {device.request(t, ""), admitted},
		"a bad one in the place of one rule": {first.request(t, "", "x-device", "garbage"), unauthorized},
		"a bad one in the query":             {on("/?access_token=garbage", device.request(t, "")), unauthorized},
	})

	required := device.rule(t, ofDevice+", presence: REQUIRED")
	d.guard(t, users+required+", "+required)
	d.await(t, map[string]expectation{
		"none": {echo.Request{}, unauthorized}, "only the optional": {first.request(t, ""), unauthorized}, "both": {both, admitted},
		"only the required": {echo.Request{Header: header("x-device", device.token(t, ""))}, admitted},
		"a bad optional":    {echo.Request{Header: header("x-device", device.token(t, ""), "authorization", "Bearer garbage")}, unauthorized},
	})
}

func (d door) testKindsOfKey(t *testing.T) {
	ofRSA, err1 := rsa.GenerateKey(rand.Reader, 2048)
	of384, err2 := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	of521, err3 := ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
	_, ofEdwards, err4 := ed25519.GenerateKey(rand.Reader)
	harness.Must(t, errors.Join(err1, err2, err3, err4))
	var signers []signer
	cases := map[string]expectation{"garbage": {garbage, unauthorized}}
	for _, key := range []jose.JSONWebKey{
		{Algorithm: "RS256", Key: ofRSA}, {Algorithm: "PS384", Key: ofRSA}, {Algorithm: "ES384", Key: of384}, {Algorithm: "ES512", Key: of521},
		{Algorithm: "EdDSA", Key: ofEdwards}, {Algorithm: "HS256", Key: []byte(rand.Text() + rand.Text())},
	} {
		signers = append(signers, signer{"kinds", key})
		cases[key.Algorithm] = expectation{signer{"kinds", key}.request(t, ""), admitted}
	}
	withBadKey := strings.Replace(string(keySet(t, signers...)), "[", `[{"kty": "RSA", "n": "AA", "e": "AQAB"}, `, 1)
	d.guard(t, fmt.Sprintf("{issuer: kinds, jwks: %q}", withBadKey), withAnyToken)
	d.await(t, cases)
}

func (d door) testClaims(t *testing.T) {
	s := newSigner(t, "https://id.example/realm", "")
	principal := func(pattern string) string { return `from: [{source: {requestPrincipals: ["` + pattern + `"]}}]` }
	when := func(key, test string) string { return `when: [{key: "request.auth.` + key + `", ` + test + "}]" }
	var rules []string
	cases := map[string]expectation{}
	for i, c := range []struct {
		rule              string
		admitted, refused []claims
	}{
		{principal(s.issuer + "/alice"), []claims{""}, []claims{`"sub": "alice2"`}},
		{principal(s.issuer + "/repo:a/b"), []claims{`"sub": "repo:a/b"`}, []claims{`"sub": "b"`}},
		{principal(s.issuer + "/al*"), []claims{"", `"sub": "al/x"`}, []claims{`"sub": "bob"`}},
		{principal("https://id.*"), []claims{""}, []claims{`"sub": ""`}},
		{principal("*/alice"), []claims{"", `"sub": "team/alice"`}, []claims{`"sub": "malice"`}},
		{principal("alice"), nil, []claims{""}},
		{principal("https://id.example/other/*"), nil, []claims{""}},
		{when("principal", `values: ["*"], notValues: ["*realm/bob"]`), []claims{""}, []claims{`"sub": "bob"`}},
		{when("audiences", "values: [api]"), []claims{`"aud": "api"`, `"aud": ["shop", "api"]`}, []claims{""}},
		{when("presenter", "values: [app]"), []claims{`"azp": "app"`}, []claims{""}},
		{when("claims[groups]", `values: ["ops-*"], notValues: [guests]`), []claims{`"groups": "ops-a"`, `"groups": ["dev", "ops-a"]`}, []claims{"", `"groups": ["ops-a", "guests"]`}},
		{when("claims[Realm][roles]", "values: [admin]"), []claims{`"Realm": {"roles": ["admin"]}`}, []claims{`"realm": {"roles": ["admin"]}`, `"Realm": "admin"`}},
		{when("claims[scope]", "values: [write]"), []claims{`"scope": "read write"`}, []claims{`"scope": "read rewrite"`}},
		{when("claims[rights]", "values: [write]"), []claims{`"rights": "read write"`}, []claims{`"rights": "read"`}},
		{when("claims[note]", `values: ["*"]`), []claims{`"note": "a\nb"`}, []claims{"", `"note": ""`}},
	} {
		path := fmt.Sprint("/", i)
		rules = append(rules, "{"+c.rule+", to: [{operation: {paths: ["+path+"]}}]}")
		cases[c.rule+" without a token"] = expectation{echo.Request{Path: path}, forbidden}
		for status, list := range map[int][]claims{admitted: c.admitted, forbidden: c.refused} {
			for _, own := range list {
				cases[c.rule+" with "+string(own)] = expectation{on(path, s.request(t, own)), status}
			}
		}
	}
	cases["denied by a claim"] = expectation{on("/0", s.request(t, `"banned": "yes"`)), forbidden}
	d.guard(t, s.rule(t, "spaceDelimitedClaims: [rights]"), "rules: ["+strings.Join(rules, ", ")+"]", "action: DENY, rules: [{"+when("claims[banned]", `values: ["*"]`)+"}]")
	d.await(t, cases)
}

func (d door) testRoutesByClaims(t *testing.T) {
	s := newSigner(t, "routes", "")
	d.guard(t, s.rule(t, toUser))
	d.await(t, map[string]expectation{
		"a member": {on("/members", s.request(t, "")), admitted}, "no member": {echo.Request{Path: "/members"}, http.StatusNotFound},
		"banned": {on("/lanes", s.request(t, `"banned": "yes"`)), http.StatusNotFound},
	})
	for lane, r := range map[string]echo.Request{
		"nested":     s.request(t, `"Realm": {"roles": ["user", "admin"]}`),
		"bracketed":  s.request(t, `"https://example.com/tier": "gold"`),
		"header":     s.request(t, `"sub": "root"`),
		"not-banned": {Header: header("x-user", "root")}, // a forged header must not choose the route
	} {
		equal(t, "the route", values(reply(t, d.call(on("/lanes", r))), "x-lane"), lane)
	}
}

func (d door) testAudit(t *testing.T) {
	s := newSigner(t, "audit", "")
	d.guard(t, s.rule(t, ""), "action: AUDIT, rules: ["+asking(`paths: ["/audited*"]`)+"]",
		"action: DENY, rules: ["+asking(fmt.Sprintf(`ports: ["%d"], paths: [/audited/denied]`, httpPort))+"]")
	cases := map[string]expectation{"denied": {on("/audited/denied", s.request(t, "")), forbidden}, "other": {echo.Request{Path: "/unaudited"}, admitted}}
	d.await(t, cases)
	d.awaitTCP(t, true)
	d.envoy.AwaitLog(t, `"destination_address":"`+d.tcp+`".*"log":"audit"`)
	d.await(t, cases) // the first refusal may have been by the policies before these, which audit nothing
	reply(t, d.call(echo.Request{Path: "/audited/seen?access_token=" + s.token(t, `"sub": "carol"`)}))
	d.await(t, map[string]expectation{"audited": {echo.Request{Path: "/audited/last"}, admitted}})
	d.envoy.AwaitLog(t, `"path":"/audited/last"`)
	for _, line := range []string{`"issuer":"audit".*"path":"/audited/seen".*"response_code":200.*"subject":"carol"`, `"path":"/audited/denied".*"response_code":403`} {
		d.envoy.AwaitLog(t, line)
	}
	equal(t, "another request is audited", strings.Contains(d.envoy.Log(), "/unaudited"), false)
}

// testTokens shows what cannot verify a token failing closed.
func (v *vault) testTokens(t *testing.T) {
	s := newSigner(t, "vault", "")
	verify := func(rule string) {
		v.writeFile(t, "tokens", v.namespace, object{kind: "RequestAuthentication", spec: "{" + ofVault + "jwtRules: [" + rule + "]}"})
	}
	verify(s.rule(t, toUser))
	v.awaitAdmitted(t, v.envoy, everyone)
	for _, e := range []enforcer{v.envoyTCP, v.envoyGreeting, v.ztunnel} {
		v.awaitAdmitted(t, e, nobody)
	}
	v.awaitVerdicts(t, v.grpc, []echo.Request{s.request(t, ""), {Header: header("x-user", "root")}}, false)
	v.awaitVerdicts(t, v.grpc, []echo.Request{{}}, true)
	verify(s.rule(t, "presence: REQUIRED"))
	v.awaitAdmitted(t, v.grpc, nobody)
	verify("")
	v.reopen(t, v.envoy, v.envoyTCP, v.grpc, v.ztunnel)
}
