package jwtauthn_test

import (
	"testing"

	jwtv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	"google.golang.org/protobuf/encoding/protojson"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
)

func providers(t *testing.T, rules ...string) map[string]*jwtv3.JwtProvider {
	t.Helper()
	var parsed []jwtauthn.Rule
	for _, text := range rules {
		rule := new(security.JWTRule)
		if err := protojson.Unmarshal([]byte(text), rule); err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, jwtauthn.Rule{JWTRule: rule})
	}
	config := new(jwtv3.JwtAuthentication)
	if err := jwtauthn.Config(parsed, false).GetTypedConfig().UnmarshalTo(config); err != nil {
		t.Fatal(err)
	}
	return config.GetProviders()
}

const required = `{"issuer": "a", "presence": "REQUIRED"}`

func TestARequiredRuleLeavesAnotherPrefixToItsOwnRule(t *testing.T) {
	got := providers(t, required, `{"issuer": "b", "fromHeaders": [{"name": "authorization", "prefix": "Token "}]}`)
	if headers := got["origins-1"].GetFromHeaders(); len(headers) != 1 || headers[0].GetValuePrefix() != "Token " {
		t.Errorf("nothing verifies the second rule's tokens: %v", got)
	}
}

func TestOnlyTheLastRuleThatRequiresATokenRemovesIt(t *testing.T) {
	got := providers(t, required, `{"issuer": "a", "presence": "REQUIRED", "audiences": ["shop"]}`)
	if len(got) != 2 || !got["origins-0"].GetForward() || got["origins-1"].GetForward() {
		t.Errorf("want the first of two to forward the token: %v", got)
	}
}
