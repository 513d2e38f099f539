package scrape

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
)

// maxLineBytes is far more than any series takes.
const maxLineBytes = 1 << 20

func newLineScanner(r io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
	return scanner
}

// A sampleLine is one of Prometheus's text format that is no comment.
type sampleLine struct {
	name   string
	labels []istiostats.Label // their values stay escaped
	value  float64
	rest   string // what follows the value
}

func parseSampleLine(text string) (line sampleLine, ok bool) {
	if line.name, text = cutName(text, true); line.name == "" {
		return line, false
	}
	if inner, found := strings.CutPrefix(trimLeft(text), "{"); found {
		if line.labels, text, ok = cutLabels(inner); !ok {
			return line, false
		}
	} else if text == trimLeft(text) {
		return line, false
	}
	number := trimLeft(text)
	if end := strings.IndexAny(number, " \t"); end >= 0 {
		number, line.rest = number[:end], number[end:]
	}
	var err error
	line.value, err = strconv.ParseFloat(number, 64)
	return line, err == nil && !strings.ContainsAny(number, "pP_") // Go reads forms that Prometheus refuses
}

// cutLabels reads up to the closing brace.
func cutLabels(text string) (labels []istiostats.Label, rest string, ok bool) {
	for {
		if rest, ok = strings.CutPrefix(trimLeft(text), "}"); ok {
			return labels, rest, true
		}
		var label istiostats.Label
		label.Name, text = cutName(trimLeft(text), false)
		if text, ok = strings.CutPrefix(trimLeft(text), "="); !ok || label.Name == "" {
			return nil, "", false
		}
		if label.Value, text, ok = cutQuoted(trimLeft(text)); !ok {
			return nil, "", false
		}
		if text, ok = strings.CutPrefix(trimLeft(text), ","); !ok && !strings.HasPrefix(text, "}") {
			return nil, "", false
		}
		labels = append(labels, label)
	}
}

func cutName(text string, ofMetric bool) (name, rest string) {
	for i := range len(text) {
		c := text[i]
		letter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == ':' && ofMetric
		if !letter && (i == 0 || c < '0' || c > '9') {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

func cutQuoted(text string) (escaped, rest string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		return "", "", false
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[1:i], text[i+1:], true
		}
	}
	return "", "", false
}

func trimLeft(text string) string { return strings.TrimLeft(text, " \t") }

var (
	escaper   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	unescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n")
)

// readable replaces the bytes for which Prometheus would refuse a whole scrape.
func readable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// formatLabels returns what stands between a series' braces.
func formatLabels(labels []istiostats.Label) string {
	var text strings.Builder
	for i, label := range labels {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(label.Name + `="` + escaper.Replace(readable(label.Value)) + `"`)
	}
	return text.String()
}
