package rules

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/spelling"
)

// maxValueBytes keeps the regular expression that a policy's value may become within Envoy's limit.
const maxValueBytes = 1024

func (f field) when(when *security.Condition) {
	c := whenField(when)
	testable := f.sound(func() {
		switch key := when.Key; {
		case c.attribute == Header:
			f.at("key").headerName(c.header)
		case strings.HasPrefix(key, "request.auth.") || strings.HasPrefix(key, "experimental."):
			f.at("key").unsupported(key, "it cannot be tested", "test the caller's mesh identity or a header")
		case c.attribute == unimplemented:
			known := append(slices.Sorted(maps.Keys(conditionKeys)), "request.headers[NAME]")
			f.at("key").invalid(key, "not an attribute", spelling.Remedy(key, known))
		}
	})
	if testable {
		f.conditions([]conditionField{c})
	} else {
		c.clear()
	}
}

func (f field) condition(c conditionField) {
	f.at(c.name).attributeValues(c.attribute, *c.values)
	f.at("not"+strings.ToUpper(c.name[:1])+c.name[1:]).attributeValues(c.attribute, *c.notValues)
}

func (f field) attributeValues(attribute Attribute, values []string) {
	if attribute == unimplemented && len(values) > 0 {
		f.unsupported("", "it cannot be tested", "test the caller's mesh identity, with principals")
		return
	}
	for i, value := range values {
		at := f.item(i)
		switch {
		case value == "":
			at.invalid("", "is empty", "write a value")
		case !at.atMost(len(value), maxValueBytes, "bytes"):
		case attribute == SourceIP || attribute == RemoteIP || attribute == DestinationIP:
			at.ipRange(value)
		case attribute == Port:
			if number, err := strconv.ParseUint(value, 10, 16); err != nil || number == 0 {
				at.invalid(value, "not a port number", "use a number from 1 to 65535")
			}
		case attribute == ServiceAccount:
			values[i] = at.serviceAccount(value)
		case attribute == Path:
			at.pathPattern(value)
		case attribute == Principal && strings.HasPrefix(value, "spiffe://"):
			at.warn(value, "matches no caller", "leave out spiffe://")
		default:
			at.wildcard(value)
		}
	}
}

func (f field) serviceAccount(written string) string {
	namespace, name, qualified := strings.Cut(written, "/")
	if !qualified {
		namespace, name = f.Meta.Namespace, written
	}
	if namespace == "" || name == "" || strings.Contains(name, "/") || strings.Contains(written, "*") {
		f.invalid(written, "not a service account", "write namespace/name or name, without wildcards")
	}
	return namespace + "/" + name
}

func (f field) wildcard(value string) {
	rest, leading := strings.CutPrefix(value, "*")
	if !leading {
		rest = strings.TrimSuffix(value, "*")
	}
	if strings.Contains(rest, "*") {
		f.warn(value, "has a star that matches only a star", "use one wildcard, at the start or at the end")
	}
}

func (f field) pathPattern(path string) {
	if _, isTemplate := PathTemplate(path); !isTemplate {
		f.wildcard(path)
		return
	}
	open := false
	for segment := range strings.SplitSeq(path, "/") {
		operator := segment == oneSegment || segment == anySegments
		if operator && open || !operator && strings.ContainsAny(segment, "*{}") {
			f.invalid(path, "not a path template", "give {*} and {**} a segment each, with no operator after {**} and no other *, { or }")
			return
		}
		open = open || segment == anySegments
	}
}
