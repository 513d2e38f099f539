package authzpolicy

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

// maxValueBytes keeps the regular expression that a policy's value may become within Envoy's limit.
const maxValueBytes = 1024

func (r ruleChecker) checkWhen(f validate.Field, when *security.Condition) {
	c := whenField(when)
	testable := f.Sound(func() {
		switch key := when.Key; {
		case c.attribute == Header:
			f.At("key").HeaderName(c.key)
		case c.attribute == Claim:
			f.At("key").Claim(key, validate.ClaimPath(c.key), claimsKey+"[group] or "+claimsKey+"[realm][roles]")
		case strings.HasPrefix(key, "experimental."):
			f.At("key").Unsupported(key, "it cannot be tested", "test the caller's mesh identity or a header")
		case c.attribute == unknown:
			known := append(slices.Sorted(maps.Keys(conditionKeys)), "request.headers[NAME]", claimsKey+"[NAME]")
			f.At("key").Invalid(key, "not an attribute", spelling.Remedy(key, known))
		}
	})
	if testable {
		r.checkConditions(f, []conditionField{c})
	} else {
		c.clear()
	}
}

func (r ruleChecker) checkCondition(f validate.Field, c conditionField) {
	if c.attribute.OfToken() && r.action == security.AuthorizationPolicy_CUSTOM {
		f.Invalid("", "tests a token, which is verified only after the provider has been asked", "test it in an ALLOW or DENY policy")
	}
	checkAttributeValues(f.At(c.name), c.attribute, *c.values)
	checkAttributeValues(f.At("not"+strings.ToUpper(c.name[:1])+c.name[1:]), c.attribute, *c.notValues)
}

func checkAttributeValues(f validate.Field, attribute Attribute, values []string) {
	for i, value := range values {
		at := f.Item(i)
		switch {
		case value == "":
			at.Invalid("", "is empty", "write a value")
		case !at.AtMost(len(value), maxValueBytes, "bytes"):
		case attribute == SourceIP || attribute == RemoteIP || attribute == DestinationIP:
			at.IPRange(value)
		case attribute == Port:
			if number, err := strconv.ParseUint(value, 10, 16); err != nil || number == 0 {
				at.Invalid(value, "not a port number", "use a number from 1 to 65535")
			}
		case attribute == ServiceAccount:
			values[i] = checkServiceAccount(at, value)
		case attribute == Path:
			checkPathPattern(at, value)
		case attribute == RequestPrincipal:
			checkRequestPrincipal(at, value)
		case attribute == Principal && strings.HasPrefix(value, "spiffe://"):
			at.Warn(value, "matches no caller", "leave out spiffe://")
		default:
			checkWildcard(at, value)
		}
	}
}

func checkServiceAccount(f validate.Field, written string) string {
	namespace, name, qualified := strings.Cut(written, "/")
	if !qualified {
		namespace, name = f.Meta.Namespace, written
	}
	if namespace == "" || name == "" || strings.Contains(name, "/") || strings.Contains(written, "*") {
		f.Invalid(written, "not a service account", "write namespace/name or name, without wildcards")
	}
	return namespace + "/" + name
}

// maxSlashes bounds the ways in which a request principal can divide into issuer and subject.
const maxSlashes = 16

func checkRequestPrincipal(f validate.Field, value string) {
	f.AtMost(strings.Count(value, "/"), maxSlashes, "slashes")
	checkWildcard(f, value)
	if !strings.ContainsAny(value, "/*") {
		f.Warn(value, "matches no token", "write issuer/subject, or issuer/* for every subject")
	}
}

func checkWildcard(f validate.Field, value string) {
	rest, leading := strings.CutPrefix(value, "*")
	if !leading {
		rest = strings.TrimSuffix(value, "*")
	}
	if strings.Contains(rest, "*") {
		f.Warn(value, "has a star that matches only a star", "use one wildcard, at the start or at the end")
	}
}

func checkPathPattern(f validate.Field, path string) {
	if _, isTemplate := PathTemplate(path); !isTemplate {
		checkWildcard(f, path)
		return
	}
	open := false
	for segment := range strings.SplitSeq(path, "/") {
		operator := segment == oneSegment || segment == anySegments
		if operator && open || !operator && strings.ContainsAny(segment, "*{}") {
			f.Invalid(path, "not a path template", "give {*} and {**} a segment each, with no operator after {**} and no other *, { or }")
			return
		}
		open = open || segment == anySegments
	}
}
