package authzpolicy

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

// An Attribute is a property of a request that an AuthorizationPolicy can test.
type Attribute uint8

// The attributes. Those up to Claim describe the caller, and the rest what it asks for.
const (
	unknown Attribute = iota // never in a policy that leaves this package
	Principal
	Namespace
	ServiceAccount // as "namespace/name"
	TrustDomain
	SourceIP
	RemoteIP
	RequestPrincipal // the verified token's "issuer/subject"
	Claim
	DestinationIP
	Port
	SNI
	Host
	Method
	Path
	Header
)

// OfCaller reports whether the attribute describes who sends a request.
func (a Attribute) OfCaller() bool { return a <= Claim }

// OfToken reports whether the attribute comes from a request's verified token.
func (a Attribute) OfToken() bool { return a == RequestPrincipal || a == Claim }

// NeedsHTTP reports whether only an HTTP request has the attribute.
func (a Attribute) NeedsHTTP() bool { return a >= Host || a.OfToken() }

// A Condition holds when its attribute matches one of Values, if there are any, and none of NotValues.
type Condition struct {
	Attribute         Attribute
	Header            string   // the lower-case name, for the attribute Header
	Claim             []string // the path to it, for the attribute Claim
	Values, NotValues []string
}

// A Clause holds when all the conditions of one of its alternatives do.
type Clause [][]Condition

// Clauses returns a rule's from, to and when in one form. The rule matches when all of them hold.
func Clauses(rule *security.Rule) []Clause {
	var from, to Clause
	for _, f := range rule.GetFrom() {
		from = append(from, conditions(sourceFields(f.GetSource())))
	}
	for _, t := range rule.GetTo() {
		to = append(to, conditions(operationFields(t.GetOperation())))
	}
	clauses := slices.DeleteFunc([]Clause{from, to}, func(c Clause) bool { return len(c) == 0 })
	for _, when := range rule.GetWhen() {
		clauses = append(clauses, Clause{conditions([]conditionField{whenField(when)})})
	}
	return clauses
}

// OnPort reports whether the clause can hold for a connection to a port.
func (c Clause) OnPort(port uint16) bool {
	isOwn := func(value string) bool {
		number, _ := strconv.ParseUint(value, 10, 16)
		return number == uint64(port)
	}
	forAnother := func(c Condition) bool {
		return c.Attribute == Port && (len(c.Values) > 0 && !slices.ContainsFunc(c.Values, isOwn) || slices.ContainsFunc(c.NotValues, isOwn))
	}
	return slices.ContainsFunc(c, func(all []Condition) bool { return !slices.ContainsFunc(all, forAnother) })
}

// A conditionField is where a spec keeps one condition.
type conditionField struct {
	attribute         Attribute
	key               string // a header's name, or the path to a claim as "[a][b]"
	name              string // of the field behind values; the other is "not" and this
	values, notValues *[]string
}

func (f conditionField) isSet() bool { return len(*f.values)+len(*f.notValues) > 0 }

func (f conditionField) clear() { *f.values, *f.notValues = nil, nil }

func conditions(fields []conditionField) []Condition {
	var set []Condition
	for _, f := range fields {
		if !f.isSet() {
			continue
		}
		c := Condition{Attribute: f.attribute, Values: *f.values, NotValues: *f.notValues}
		if f.attribute == Claim {
			c.Claim = validate.ClaimPath(f.key)
		} else {
			c.Header = f.key
		}
		set = append(set, c)
	}
	return set
}

func sourceFields(s *security.Source) []conditionField {
	if s == nil {
		return nil
	}
	return []conditionField{
		{Principal, "", "principals", &s.Principals, &s.NotPrincipals},
		{RequestPrincipal, "", "requestPrincipals", &s.RequestPrincipals, &s.NotRequestPrincipals},
		{Namespace, "", "namespaces", &s.Namespaces, &s.NotNamespaces},
		{ServiceAccount, "", "serviceAccounts", &s.ServiceAccounts, &s.NotServiceAccounts},
		{TrustDomain, "", "trustDomains", &s.TrustDomains, &s.NotTrustDomains},
		{SourceIP, "", "ipBlocks", &s.IpBlocks, &s.NotIpBlocks},
		{RemoteIP, "", "remoteIpBlocks", &s.RemoteIpBlocks, &s.NotRemoteIpBlocks},
	}
}

func operationFields(o *security.Operation) []conditionField {
	if o == nil {
		return nil
	}
	return []conditionField{
		{Host, "", "hosts", &o.Hosts, &o.NotHosts},
		{Port, "", "ports", &o.Ports, &o.NotPorts},
		{Method, "", "methods", &o.Methods, &o.NotMethods},
		{Path, "", "paths", &o.Paths, &o.NotPaths},
	}
}

var conditionKeys = map[string]Attribute{
	"source.principal":      Principal,
	"source.namespace":      Namespace,
	"source.serviceAccount": ServiceAccount,
	"source.serviceaccount": ServiceAccount,
	"source.trustDomain":    TrustDomain,
	"source.ip":             SourceIP,
	"remote.ip":             RemoteIP,
	"destination.ip":        DestinationIP,
	"destination.port":      Port,
	"connection.sni":        SNI,

	"request.auth.principal": RequestPrincipal,
	"request.auth.audiences": Claim,
	"request.auth.presenter": Claim,
}

var namedClaims = map[string]string{"request.auth.audiences": "[aud]", "request.auth.presenter": "[azp]"}

const claimsKey = "request.auth.claims"

var headerKey = regexp.MustCompile(`^request\.headers\[([^\[\]]+)\]$`)

func whenField(c *security.Condition) conditionField {
	field := conditionField{attribute: conditionKeys[c.GetKey()], key: namedClaims[c.GetKey()], name: "values", values: &c.Values, notValues: &c.NotValues}
	if key := headerKey.FindStringSubmatch(c.GetKey()); key != nil {
		field.attribute, field.key = Header, strings.ToLower(key[1])
	}
	if path, found := strings.CutPrefix(c.GetKey(), claimsKey); found {
		field.attribute, field.key = Claim, path
	}
	return field
}

// The operators of a path template.
const (
	oneSegment  = "{*}"
	anySegments = "{**}"
)

// PathTemplate returns the regular expression for a path that uses {*} or {**}, and false for any other.
func PathTemplate(path string) (string, bool) {
	if !strings.Contains(path, oneSegment) && !strings.Contains(path, anySegments) {
		return "", false
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		switch segment {
		case oneSegment:
			segments[i] = "[^/]+"
		case anySegments:
			segments[i] = ".*"
		default:
			segments[i] = regexp.QuoteMeta(segment)
		}
	}
	return strings.Join(segments, "/"), true
}
