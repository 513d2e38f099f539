package authzpolicy

import (
	"regexp"
	"slices"
	"strings"

	security "istio.io/api/security/v1beta1"
)

// An Attribute is a property of a request that an AuthorizationPolicy can test.
type Attribute uint8

// The attributes. Those up to RemoteIP describe the caller, and the rest what it asks for.
const (
	unimplemented Attribute = iota // never in a policy that leaves this package
	Principal
	Namespace
	ServiceAccount // as "namespace/name"
	TrustDomain
	SourceIP
	RemoteIP
	DestinationIP
	Port
	SNI
	Host
	Method
	Path
	Header
)

// OfCaller reports whether the attribute describes who sends a request.
func (a Attribute) OfCaller() bool { return a <= RemoteIP }

// NeedsHTTP reports whether only an HTTP request has the attribute.
func (a Attribute) NeedsHTTP() bool { return a >= Host }

// A Condition holds when its attribute matches one of Values, if there are any, and none of NotValues.
type Condition struct {
	Attribute         Attribute
	Header            string // the lower-case name, for the attribute Header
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

// A conditionField is where a spec keeps one condition.
type conditionField struct {
	attribute         Attribute
	header            string
	name              string // of the field behind values; the other is "not" and this
	values, notValues *[]string
}

func (f conditionField) isSet() bool { return len(*f.values)+len(*f.notValues) > 0 }

func (f conditionField) clear() { *f.values, *f.notValues = nil, nil }

func conditions(fields []conditionField) []Condition {
	var set []Condition
	for _, f := range fields {
		if f.isSet() {
			set = append(set, Condition{Attribute: f.attribute, Header: f.header, Values: *f.values, NotValues: *f.notValues})
		}
	}
	return set
}

func sourceFields(s *security.Source) []conditionField {
	if s == nil {
		return nil
	}
	return []conditionField{
		{Principal, "", "principals", &s.Principals, &s.NotPrincipals},
		{unimplemented, "", "requestPrincipals", &s.RequestPrincipals, &s.NotRequestPrincipals},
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
}

var headerKey = regexp.MustCompile(`^request\.headers\[([^\[\]]+)\]$`)

func whenField(c *security.Condition) conditionField {
	field := conditionField{attribute: conditionKeys[c.GetKey()], name: "values", values: &c.Values, notValues: &c.NotValues}
	if key := headerKey.FindStringSubmatch(c.GetKey()); key != nil {
		field.attribute, field.header = Header, strings.ToLower(key[1])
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
