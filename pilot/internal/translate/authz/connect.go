package authz

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	setstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/set_filter_state/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// Envoy's network RBAC waits for the caller's first byte, and by then a server that speaks first has
// been heard. So the same rules are also evaluated in CEL, as soon as the caller is known, and a
// refused connection is sent to a cluster with no endpoints. RBAC still judges those that pass.

// connectFilters returns the filter that does so, unless no connection can be refused.
func connectFilters(policies []*authzpolicy.Object, e enforcer) []*listenerv3.Filter {
	p := celProgram{tunnelled: e.trust.Tunnelled}
	cel := logic[string]{always: "true", and: p.joiner(" && "), or: p.joiner(" || "), not: func(term string) string { return "!(" + term + ")" }, test: p.test}
	var refusals, admissions []string
	hasAllow := false
	for _, policy := range policies {
		if policy.Spec.DryRun || policy.Spec.Audits() {
			continue
		}
		allows := policy.Spec.GetAction() == security.AuthorizationPolicy_ALLOW
		hasAllow = hasAllow || allows
		for _, clauses := range e.rules(policy) {
			if allows {
				admissions = append(admissions, cel.build(clauses, e.trust))
			} else {
				refusals = append(refusals, cel.build(clauses, e.trust))
			}
		}
	}
	if hasAllow {
		refusals = append(refusals, cel.not(cel.or(append(admissions, "false"))))
	}
	if len(refusals) == 0 {
		return nil
	}
	verdict := typed.FilterState(clusterKey, "%CEL("+cel.or(refusals)+" ? '"+cluster.BlackHole+"' : '')%")
	verdict.SkipIfEmpty = true
	values := append(slices.Clip(p.variables), verdict)
	if p.tunnelled {
		for _, value := range values {
			typed.WithCELStrings(value)
		}
	}
	return []*listenerv3.Filter{typed.NetworkFilter(typed.SetFilterState, &setstatev3.Config{OnDownstreamTlsHandshake: values})}
}

// A celProgram keeps in filter state what its expressions cannot compute in place.
type celProgram struct {
	variables []*statev3.FilterStateValue
	formats   []string // of each variable
	tunnelled bool
}

// equals returns the test that one of Envoy's format strings yields a text.
func (p *celProgram) equals(format, text string) string {
	const prefix = "fairway.authz."
	i := slices.Index(p.formats, format)
	if i < 0 {
		i = len(p.formats)
		variable := typed.FilterState(prefix+strconv.Itoa(i), format)
		variable.FactoryKey = "envoy.string"
		p.variables, p.formats = append(p.variables, variable), append(p.formats, format)
	}
	return fmt.Sprintf("filter_state['%s%d'] == b'%s'", prefix, i, text)
}

// maxExpression is well within the length that Envoy's parser takes.
const maxExpression = 16 << 10

func (p *celProgram) joiner(operator string) func([]string) string {
	return func(terms []string) string {
		whole := "(" + strings.Join(terms, operator) + ")"
		if len(whole) <= maxExpression || len(terms) == 1 {
			return whole
		}
		stored := func(part []string) string { return p.equals("%CEL("+p.joiner(operator)(part)+")%", "true") }
		return "(" + stored(terms[:len(terms)/2]) + operator + stored(terms[len(terms)/2:]) + ")"
	}
}

// addressOperators give an address cut to a prefix length, which CEL cannot do.
var addressOperators = map[authzpolicy.Attribute]string{
	authzpolicy.SourceIP:      "DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT",
	authzpolicy.RemoteIP:      "DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT",
	authzpolicy.DestinationIP: "DOWNSTREAM_LOCAL_ADDRESS_WITHOUT_PORT",
}

func (p *celProgram) test(c authzpolicy.Condition, value string) string {
	if p.tunnelled && c.Attribute == authzpolicy.SourceIP {
		c.Attribute = authzpolicy.RemoteIP // without headers the two are the same
	}
	if operator, found := addressOperators[c.Attribute]; found {
		subnet, _ := validate.ParseRange(value)
		return p.equals(fmt.Sprintf("%%%s(%d)%%", operator, subnet.Bits()), subnet.String())
	}
	switch c.Attribute {
	case authzpolicy.Port:
		return fmt.Sprint("destination.port == ", port(value))
	case authzpolicy.SNI:
		return celMatch("connection.requested_server_name", parsePattern(value).matcher())
	}
	if p.tunnelled {
		return celMatch(tunnelledPeer, shortIdentity(c.Attribute, value))
	}
	const peer = "connection.uri_san_peer_certificate"
	return "(has(" + peer + ") && " + celMatch(peer, shortIdentity(c.Attribute, value)) + ")"
}

// shortIdentity is [identity] without long regular expressions, which Envoy's CEL refuses. A text
// that is longer than "ns" and "sa" can stand beside one of these in one place only.
func shortIdentity(part authzpolicy.Attribute, value string) *matcherv3.StringMatcher {
	matcher, p := identity(part, value), parsePattern(value)
	switch {
	case matcher.GetSafeRegex() == nil || len(p.text) <= len("ns"):
		return matcher
	case part == authzpolicy.TrustDomain:
		return typed.Contains(p.text + "/ns/")
	case p.form == prefix:
		return typed.Contains("/ns/" + p.text)
	}
	return typed.Contains(p.text + "/sa/")
}

func celMatch(attribute string, m *matcherv3.StringMatcher) string {
	switch {
	case m.GetPrefix() != "":
		return attribute + ".startsWith(" + celString(m.GetPrefix()) + ")"
	case m.GetSuffix() != "":
		return attribute + ".endsWith(" + celString(m.GetSuffix()) + ")"
	case m.GetContains() != "":
		return attribute + ".contains(" + celString(m.GetContains()) + ")"
	case m.GetSafeRegex() != nil:
		return attribute + ".matches(" + celString("^"+m.GetSafeRegex().GetRegex()+"$") + ")"
	}
	return attribute + " == " + celString(m.GetExact())
}

// celString escapes all that could end the literal, or the format string around it.
func celString(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("/:._-", r)) {
			quoted.WriteRune(r)
		} else {
			fmt.Fprintf(&quoted, `\U%08x`, r)
		}
	}
	return "'" + quoted.String() + "'"
}
