package authz

import (
	"strings"

	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// A pattern is a policy's string value, whose only wildcard is a star at one end.
type pattern struct {
	form form
	text string
}

type form uint8

const (
	exact   form = iota // "abc"
	prefix              // "abc*"
	suffix              // "*abc"
	present             // "*": any value but the empty one
)

func parsePattern(value string) pattern {
	if value == "*" {
		return pattern{form: present}
	}
	if text, found := strings.CutPrefix(value, "*"); found {
		return pattern{suffix, text}
	}
	if text, found := strings.CutSuffix(value, "*"); found {
		return pattern{prefix, text}
	}
	return pattern{exact, value}
}

func (p pattern) matcher() *matcherv3.StringMatcher {
	switch p.form {
	case prefix:
		return typed.Prefix(p.text)
	case suffix:
		return typed.Suffix(p.text)
	case present:
		return typed.Regex(".+")
	default:
		return typed.Exact(p.text)
	}
}
