package validate

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
)

const (
	maxRegexBytes = 4096

	// maxRegexCost is a quarter of the program size that Fairway's bootstrap lets Envoy compile,
	// because the size can only be estimated here.
	maxRegexCost = 8192
)

// Regex checks that both Envoy's RE2 and gRPC's Go accept an expression, and returns the number of its groups.
func (f Field) Regex(expr string) (groups int) {
	if expr == "" {
		f.Missing("write a regular expression")
		return 0
	}
	if !f.AtMost(len(expr), maxRegexBytes, "bytes") {
		return 0
	}
	parsed, err := parseRegex(expr)
	if err != nil {
		f.Invalid(expr, "not a regular expression: "+err.Error(), "use RE2 syntax, which has no look-around and no back-references")
		return 0
	}
	if cost := regexCost(parsed); cost > maxRegexCost {
		f.Invalid(expr, fmt.Sprintf("compiles to about %d instructions", cost),
			fmt.Sprintf("keep to the limit of %d, with lower repeat counts or smaller classes", maxRegexCost))
	}
	return parsed.MaxCap()
}

// RegexInstructions estimates the size of the program for an expression that [Field.Regex] accepts.
func RegexInstructions(expr string) int {
	parsed, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return maxRegexCost
	}
	return regexCost(parsed)
}

// escapes finds quoted text and every escape. Its groups are the name of a Unicode class, in either
// form, and a character's number if that is above 255.
var escapes = regexp.MustCompile(`(?s)\\Q.*?\\E|\\[pP](?:\{\^?([^}]*)\}|(.))|\\(x\{0*[1-9a-fA-F][[:xdigit:]]{2,}\}|[4-7][0-7]{2})|\\.`)

func parseRegex(expr string) (*syntax.Regexp, error) {
	parsed, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	if _, err := syntax.Parse("^(?:"+expr+")$", syntax.Perl); err != nil { // as gRPC anchors it
		return nil, errors.New(`it cannot be enclosed in a group, as when \Q has no \E`)
	}
	if _, err := syntax.Parse(byteByByte(expr), syntax.Perl); err != nil {
		return nil, errors.New("it is malformed when read byte by byte, as Envoy reads it")
	}
	for _, escape := range escapes.FindAllStringSubmatch(expr, -1) {
		if class := escape[1] + escape[2]; class != "" && !knownToRE2(class) {
			return nil, fmt.Errorf("unknown character class %s", escape[0])
		}
		if escape[3] != "" {
			return nil, fmt.Errorf("%s is more than a byte, and Envoy matches bytes", escape[0])
		}
	}
	return parsed, nil
}

// byteByByte reads text as Latin-1.
func byteByByte(text string) string {
	runes := make([]rune, len(text))
	for i, b := range []byte(text) {
		runes[i] = rune(b)
	}
	return string(runes)
}

// knownToRE2 excludes the aliases and loose spellings of Unicode classes that only Go takes.
func knownToRE2(class string) bool {
	return class == "Any" || unicode.Scripts[class] != nil || unicode.Categories[class] != nil && class != "Cn" && class != "LC"
}

// regexCost estimates the size of RE2's program, which matches bytes where Go's matches runes.
func regexCost(re *syntax.Regexp) int {
	cost := 1
	for _, sub := range re.Sub {
		cost += regexCost(sub)
	}
	switch re.Op {
	case syntax.OpLiteral:
		cost = len(string(re.Rune))
		if re.Flags&syntax.FoldCase != 0 {
			cost *= 3
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		cost += rangeCost(0, unicode.MaxRune)
	case syntax.OpCharClass:
		for i := 1; i < len(re.Rune); i += 2 {
			cost += rangeCost(re.Rune[i-1], re.Rune[i])
		}
	case syntax.OpRepeat:
		cost *= max(re.Min, re.Max, 1)
	}
	return cost
}

func rangeCost(first, last rune) int {
	const lastByteValues = 64 // in UTF-8
	switch {
	case last <= unicode.MaxASCII:
		return 1
	case last-first < lastByteValues:
		return 3
	}
	return 9
}
