package logformat

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fairway-mesh/fairway/internal/brief"
)

func anyText(string) *Fault { return nil }

var newlineDirective = regexp.MustCompile(`%[-_0^#]*[1-9]*[EO]?n`)

func timeFormat(argument string) *Fault {
	if newlineDirective.MatchString(argument) {
		return &Fault{"a time must not hold a newline", "remove %n"}
	}
	return nil
}

func headerNames(argument string) *Fault {
	names := strings.Split(argument, "?")
	if len(names) > 2 || slices.ContainsFunc(names, func(name string) bool {
		return name != "" && !httpguts.ValidHeaderFieldName(strings.TrimPrefix(name, ":"))
	}) {
		return &Fault{"not a header's name", "write one, or two joined by ?"}
	}
	return nil
}

// options returns the check of an argument whose parts, joined by colons, are each empty or one of
// the words of their list.
func options(lists ...string) func(string) *Fault {
	return func(argument string) *Fault {
		for i, part := range strings.SplitN(argument, ":", len(lists)) {
			if part != "" {
				if fault := oneOf(part, lists[i]); fault != nil {
					return fault
				}
			}
		}
		return nil
	}
}

func oneOf(word, list string) *Fault {
	if words := strings.Fields(list); !slices.Contains(words, word) {
		return &Fault{fmt.Sprintf("%q is not an option", brief.Text(word, shownBytes)), "write one of " + strings.Join(words, ", ")}
	}
	return nil
}

func metadataPath(argument string) *Fault {
	owner, _, _ := strings.Cut(argument, ":")
	return oneOf(owner, "DYNAMIC CLUSTER ROUTE UPSTREAM_HOST LISTENER LISTENER_FILTER_CHAIN VIRTUAL_HOST")
}

var filterStatePattern = regexp.MustCompile(`^[^:]+(:(PLAIN|TYPED|FIELD:[^:].*)?)?$`)

func filterState(argument string) *Fault {
	if !filterStatePattern.MatchString(argument) {
		return &Fault{"not a filter state", "write KEY, KEY:PLAIN, KEY:TYPED or KEY:FIELD:NAME"}
	}
	return nil
}

var timePointsPattern = regexp.MustCompile(`^[^:]*:[^:]*(:(ms|us|ns))?$`)

func timePoints(argument string) *Fault {
	if !timePointsPattern.MatchString(argument) {
		return &Fault{"not two points in time", "write START:END, and optionally :ms, :us or :ns"}
	}
	return nil
}

// An alternative is one of the operators of COALESCE: its name, or an object.
type alternative struct {
	Command   string  `json:"command"`
	Param     string  `json:"param"`
	MaxLength *uint32 `json:"max_length"`
}

func (a *alternative) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &a.Command)
	}
	type object alternative
	return json.Unmarshal(data, (*object)(a))
}

func coalesced(argument string) *Fault {
	var list struct {
		Operators []alternative `json:"operators"`
	}
	if json.Unmarshal([]byte(argument), &list) != nil || len(list.Operators) == 0 {
		return &Fault{"not a list of operators", `write it like {"operators": ["PROTOCOL", {"command": "REQ", "param": "host"}]}`}
	}
	for _, a := range list.Operators {
		fault := checkOperator(a.Command, a.Param, a.MaxLength != nil)
		if a.MaxLength != nil && *a.MaxLength == 0 {
			fault = &Fault{"its max_length is 0", "leave it out"}
		}
		if fault != nil {
			return fault.in(a.Command)
		}
	}
	return nil
}
