// Package logformat checks access log formats as Envoy does. Every listener carries the format, so
// a proxy that is sent a faulty one rejects them all.
package logformat

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/brief"
)

// maxDepth keeps a JSON format well within the 100 nested messages that Envoy decodes.
const maxDepth = 16

const shownBytes = 60

var operatorPattern = regexp.MustCompile(`^%([A-Z0-9_]+)(?:\((.*?)\))?(?::([0-9]+))?%`)

// A Fault is why Envoy would reject a format.
type Fault struct{ Reason, Remedy string }

func (f *Fault) in(operator string) *Fault {
	return &Fault{brief.Text(operator, shownBytes) + ": " + f.Reason, f.Remedy}
}

// CheckText returns the first fault of a text format, or nil.
func CheckText(format string) *Fault {
	for {
		at := strings.IndexByte(format, '%')
		if at < 0 {
			return nil
		}
		if format = format[at:]; strings.HasPrefix(format, "%%") {
			format = format[2:]
			continue
		}
		match := operatorPattern.FindStringSubmatch(format)
		if match == nil {
			return &Fault{fmt.Sprintf("the %% of %q starts no operator", brief.Text(format, shownBytes)), "write %OPERATOR%, or %% for a percent sign"}
		}
		name, argument, length := match[1], match[2], match[3]
		fault := checkOperator(name, argument, length != "")
		if _, tooLarge := strconv.ParseUint(length, 10, 64); length != "" && tooLarge != nil {
			fault = &Fault{"its length is too large", "leave it out"}
		}
		if fault != nil {
			return fault.in(match[0])
		}
		format = format[len(match[0]):]
	}
}

// CheckJSON returns the first fault of a JSON format, or nil.
func CheckJSON(format string) *Fault {
	var object structpb.Struct
	if object.UnmarshalJSON([]byte(format)) != nil {
		return &Fault{"must be a JSON object, with each key once", `write it like '{"status": "%RESPONSE_CODE%"}'`}
	}
	return checkValue(structpb.NewStructValue(&object), 0)
}

func checkValue(value *structpb.Value, depth int) *Fault {
	if depth > maxDepth {
		return &Fault{fmt.Sprintf("is nested deeper than the limit of %d levels", maxDepth), "flatten it"}
	}
	members, fields := value.GetListValue().GetValues(), value.GetStructValue().GetFields()
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		members = append(members, fields[key])
	}
	for _, member := range members {
		if fault := checkValue(member, depth+1); fault != nil {
			return fault
		}
	}
	return CheckText(value.GetStringValue())
}
