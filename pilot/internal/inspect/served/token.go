package served

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	jwtv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/pilot/internal/jwks"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// A tokenFault is why a requirement is not met. Of those of several providers, Envoy reports the greatest.
type tokenFault uint8

const (
	verified tokenFault = iota
	missing
	otherIssuer
	malformed
	expired
	otherAudience
	noKeys
	unevaluated
)

var tokenFaults = map[tokenFault]string{
	missing:       "a token is required, and the request has none",
	otherIssuer:   "no rule has the token's issuer",
	malformed:     "what is sent as a token is not a JWT",
	expired:       "the token has expired, or is not valid yet",
	otherAudience: "the token is for another audience",
	noKeys:        "the issuer's keys have not been fetched, so no token is verified",
}

// authenticate returns the end of a request that the filter refuses, or nil.
func (v *visit) authenticate(config *jwtv3.JwtAuthentication) *End {
	if len(config.GetRules()) == 0 || config.GetBypassCorsPreflight() && v.Request.isPreflight() {
		return nil
	}
	if why := v.Request.unknownToken(config); why != "" {
		v.passUnknownToken(config, why)
		return nil
	}
	check := tokenCheck{visit: v, providers: config.GetProviders(), sent: v.Request.clone()}
	switch fault := check.meet(config.GetRules()[0].GetRequires()); fault {
	case verified:
		if !check.found {
			v.add(Step{Stage: StageToken, Text: "the request has none, and none is required"})
		}
		return nil
	case unevaluated:
		return &End{Verdict: Unknown, Reason: "a kind of requirement for tokens is not evaluated"}
	default:
		v.add(Step{Stage: StageToken, Text: tokenFaults[fault], Issuer: v.Request.Claims.GetFields()["iss"].GetStringValue()})
		if fault == otherAudience {
			return &End{Denied, http.StatusForbidden, tokenFaults[fault]}
		}
		return &End{Denied, http.StatusUnauthorized, tokenFaults[fault]}
	}
}

// A text of three parts may be a good token, such as one that a route has set.
var tokenShape = regexp.MustCompile(`^[\w-]{8,}\.[\w-]+\.[\w-]+`)

// unknownToken says why the filter may find a token other than the one whose claims are given, if it may.
func (r *Request) unknownToken(config *jwtv3.JwtAuthentication) string {
	for _, name := range slices.Sorted(maps.Keys(config.GetProviders())) {
		p := config.GetProviders()[name]
		edited := len(p.GetFromParams()) > 0 && r.mayHaveEdited(PathHeader) || len(p.GetFromCookies()) > 0 && r.mayHaveEdited("cookie")
		if edited || slices.ContainsFunc(p.GetFromHeaders(), func(from *jwtv3.JwtHeader) bool { return r.mayHaveEdited(from.GetName()) }) {
			return "the token" + byProvider
		}
		for _, token := range r.tokensFor(p) {
			if strings.Contains(token, opaque) || tokenShape.MatchString(token) || token != TokenMark && strings.HasPrefix(token, TokenMark) {
				return "a token that is not evaluated"
			}
		}
	}
	return ""
}

// passUnknownToken goes on as if the token were good, and had any claims.
func (v *visit) passUnknownToken(config *jwtv3.JwtAuthentication, why string) {
	v.anyClaims, v.doubt = true, cmp.Or(v.doubt, "whether it is refused depends on "+why)
	v.add(Step{Stage: StageToken, Text: "may be refused: that depends on " + why})
	for _, p := range config.GetProviders() {
		v.reroute = v.reroute || p.GetClearRouteCache()
		v.Request.maySet(typed.Exact(p.GetForwardPayloadHeader()))
		for _, to := range p.GetClaimToHeaders() {
			v.Request.maySet(typed.Exact(to.GetHeaderName()))
		}
		for _, from := range p.GetFromHeaders() { // it may be removed
			v.Request.maySet(typed.Exact(from.GetName()))
		}
	}
}

type tokenCheck struct {
	*visit
	providers map[string]*jwtv3.JwtProvider
	sent      *Request // before any token is removed
	found     bool
}

func (c *tokenCheck) meet(r *jwtv3.JwtRequirement) (fault tokenFault) {
	switch {
	case r.GetProviderName() != "":
		return c.verify(c.providers[r.GetProviderName()])
	case r.GetRequiresAll() != nil:
		for _, one := range r.GetRequiresAll().GetRequirements() {
			if fault = c.meet(one); fault != verified {
				break
			}
		}
		return fault
	case r.GetRequiresAny() == nil:
		return unevaluated
	}
	optional := false
	for _, one := range r.GetRequiresAny().GetRequirements() {
		if one.GetAllowMissing() != nil {
			optional = true
			continue
		}
		own := c.meet(one)
		if own == verified {
			return verified
		}
		fault = max(fault, own)
	}
	if optional && fault == missing {
		return verified
	}
	return fault
}

// TimeClaims are those that Envoy takes only as numbers.
var TimeClaims = []string{"exp", "nbf", "iat"}

func isNumber(claim *structpb.Value) bool {
	_, number := claim.GetKind().(*structpb.Value_NumberValue)
	return number
}

func (c *tokenCheck) verify(p *jwtv3.JwtProvider) tokenFault {
	tokens := c.sent.tokensFor(p)
	claims := c.sent.Claims.GetFields()
	issuer, now := claims["iss"].GetStringValue(), float64(time.Now().Unix())
	const skew = 60 // seconds that Envoy allows
	switch {
	case len(tokens) == 0:
		return missing
	case c.sent.Claims == nil || slices.ContainsFunc(tokens, func(token string) bool { return token != TokenMark }):
		return malformed
	case slices.ContainsFunc(TimeClaims, func(name string) bool { return claims[name] != nil && !isNumber(claims[name]) }):
		return malformed
	case p.GetIssuer() != "" && p.GetIssuer() != issuer:
		return otherIssuer
	case claims["exp"].GetNumberValue() > 0 && claims["exp"].GetNumberValue()+skew < now, claims["nbf"].GetNumberValue()-skew > now:
		return expired
	case len(p.GetAudiences()) > 0 && !slices.ContainsFunc(p.GetAudiences(), func(audience string) bool { return hasAudience(claims["aud"], audience) }):
		return otherAudience
	case !c.KeysArrive && p.GetLocalJwks().GetInlineString() == string(jwks.Unverifiable()):
		return noKeys
	}
	c.found = true
	c.add(Step{Stage: StageToken, Text: "verified, from issuer " + issuer, Issuer: issuer})
	c.accept(p)
	return verified
}

// hasAudience compares as Envoy does, without a scheme or a final slash.
func hasAudience(claim *structpb.Value, audience string) bool {
	bare := func(text string) string {
		return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(text, "https://"), "http://"), "/")
	}
	return slices.ContainsFunc(append(slices.Clip(claim.GetListValue().GetValues()), claim), func(one *structpb.Value) bool {
		return one.GetStringValue() != "" && bare(one.GetStringValue()) == bare(audience)
	})
}

func (r *Request) tokensFor(p *jwtv3.JwtProvider) (tokens []string) {
	for _, from := range p.GetFromHeaders() {
		if value, present := r.Headers[from.GetName()]; present {
			if token, found := afterPrefix(value, from.GetValuePrefix()); found {
				tokens = append(tokens, token)
			}
		}
	}
	for _, name := range p.GetFromParams() {
		if token, present := r.parameter(name); present {
			tokens = append(tokens, token)
		}
	}
	for _, wanted := range p.GetFromCookies() {
		for cookie := range strings.SplitSeq(r.Headers["cookie"], ";") {
			if name, token, _ := strings.Cut(strings.TrimSpace(cookie), "="); name == wanted {
				tokens = append(tokens, strings.Trim(token, `"`))
				break
			}
		}
	}
	return tokens
}

// tokenStart matches where a token can begin.
var tokenStart = regexp.MustCompile(`[\w.-]|` + regexp.QuoteMeta(TokenMark))

// afterPrefix does as Envoy does: it finds a prefix anywhere in a value, and then skips what no token can have.
func afterPrefix(value, prefix string) (token string, found bool) {
	if prefix == "" || strings.Contains(value, opaque) {
		return value, true
	}
	masked := strings.ReplaceAll(value, TokenMark, strings.Repeat(opaque, len(TokenMark))) // its letters are no prefix
	at := strings.Index(masked, prefix)
	if at < 0 {
		return "", false
	}
	rest := value[at+len(prefix):]
	if start := tokenStart.FindStringIndex(rest); start != nil {
		return rest[start[0]:], true
	}
	return value, true
}

// accept passes on what a verified token says, and removes the token unless it is to be forwarded.
func (c *tokenCheck) accept(p *jwtv3.JwtProvider) {
	payload, headers := proto.CloneOf(c.sent.Claims), c.Request.Headers
	for _, to := range p.GetClaimToHeaders() {
		path := strings.Split(to.GetClaimName(), ".")
		if segments := to.GetClaimPath(); len(segments) > 0 {
			path = []string{segments[0].GetKey()}
		}
		value := structpb.NewStructValue(payload)
		for _, key := range path {
			value = value.GetStructValue().GetFields()[key]
		}
		if text := claimText(value); text != "" {
			headers[to.GetHeaderName()] = text
		}
	}
	if name := p.GetForwardPayloadHeader(); name != "" {
		headers[name] = opaque
	}
	for _, name := range p.GetNormalizePayloadInMetadata().GetSpaceDelimitedClaims() {
		if text := payload.GetFields()[name].GetStringValue(); text != "" {
			list := new(structpb.ListValue)
			for word := range strings.FieldsSeq(text) {
				list.Values = append(list.Values, structpb.NewStringValue(word))
			}
			payload.Fields[name] = structpb.NewListValue(list)
		}
	}
	c.setMetadata(typed.JWTFilter, p.GetPayloadInMetadata(), structpb.NewStructValue(payload))
	c.reroute = c.reroute || p.GetClearRouteCache()
	if p.GetForward() {
		return
	}
	for _, from := range p.GetFromHeaders() {
		if strings.Contains(headers[from.GetName()], TokenMark) {
			delete(headers, from.GetName())
		}
	}
	if path, query, found := strings.Cut(headers[PathHeader], "?"); found {
		kept := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
			return slices.Contains(p.GetFromParams(), strings.TrimSuffix(pair, "="+TokenMark))
		})
		headers[PathHeader] = strings.TrimSuffix(path+"?"+strings.Join(kept, "&"), "?")
	}
}

func claimText(value *structpb.Value) string {
	switch kind := value.GetKind().(type) {
	case nil, *structpb.Value_NullValue:
		return ""
	case *structpb.Value_StringValue:
		return kind.StringValue
	case *structpb.Value_BoolValue:
		return strconv.FormatBool(kind.BoolValue)
	case *structpb.Value_NumberValue:
		text, _ := json.Marshal(kind.NumberValue) // it came from JSON
		return string(text)
	}
	return opaque
}
