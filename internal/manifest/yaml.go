package manifest

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseYAML parses each document on its own, as kubectl does.
func (r *reader) parseYAML(text []byte) []*yaml.Node {
	var roots []*yaml.Node
	start, startLine := 0, 0
	flush := func(end int) {
		root, err := parseDocument(text[start:end])
		switch {
		case err != nil:
			f := diagnose(text[start:end], err)
			r.fail(startLine+f.line, f.reason, f.remedy)
		case root != nil:
			shiftLines(root, startLine)
			roots = append(roots, root)
		}
	}
	offset, number := 0, 0
	for line := range bytes.Lines(text) {
		switch {
		case isMarker(line, "---"):
			flush(offset)
			start, startLine = offset, number
		case isMarker(line, "..."), isMarker(line, "%YAML"):
			flush(offset)
			start, startLine = offset+len(line), number+1
		}
		offset += len(line)
		number++
	}
	flush(len(text))
	return roots
}

func isMarker(line []byte, marker string) bool {
	rest, found := bytes.CutPrefix(line, []byte(marker))
	return found && (len(rest) == 0 || rest[0] == '\n' || rest[0] == ' ' || rest[0] == '\t')
}

// parseDocument returns nil for an empty document.
func parseDocument(text []byte) (*yaml.Node, error) {
	if len(bytes.TrimSpace(text)) == 0 || string(text) == "---\n" {
		return nil, nil
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, excess yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// The decoder stops where a document could end, such as at a line that is indented too little.
	if err := decoder.Decode(&excess); !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, errExcess)
	}
	if len(document.Content) == 0 || isNull(document.Content[0]) {
		return nil, nil
	}
	return document.Content[0], nil
}

var (
	errExcess    = errors.New("text follows the end of the document")
	errorPattern = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?(.*)`)
)

// diagnose finds the line at fault. The parser names none, or the start of the enclosing block, so
// this looks for the shortest run of lines that fails in the same way.
func diagnose(text []byte, err error) fault {
	const searchable = 256 << 10
	parts := errorPattern.FindStringSubmatch(err.Error())
	f := fault{reason: "not valid YAML: " + parts[2]}
	lines := slices.Collect(bytes.Lines(text))
	if len(text) > searchable {
		f.line, _ = strconv.Atoi(parts[1]) // zero if the parser names no line
	} else {
		f.line = 1 + sort.Search(len(lines), func(i int) bool {
			_, shorter := parseDocument(bytes.Join(lines[:i+1], nil))
			return shorter != nil && shorter.Error() == err.Error()
		})
	}
	f.line = max(1, min(f.line, len(lines)))
	f.remedy = syntaxRemedy(lines[:f.line], parts[2])
	if strings.HasPrefix(parts[2], "exceeded max depth") { // the parser's own limit, far beyond ours
		f.reason, f.remedy = tooDeep, "flatten it"
	}
	return f
}

// syntaxRemedy is given the lines up to the one at fault. A slip often shows only on the next line.
func syntaxRemedy(lines [][]byte, reason string) string {
	line, near := string(lines[len(lines)-1]), string(bytes.Join(lines[max(0, len(lines)-2):], nil))
	content := strings.TrimLeft(line, " ")
	switch {
	case strings.HasPrefix(content, "\t"):
		return "indent with spaces, not tabs"
	case strings.Contains(near, "\u00a0"):
		return "replace the no-break spaces here or just above by plain ones"
	case strings.HasPrefix(content, "```"):
		return "remove the lines of Markdown's code fence"
	case slices.ContainsFunc(lines, func(l []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(l), []byte("//")) }):
		return `remove the comment that starts with "//"`
	case strings.Contains(line, "{{"):
		return "render the template first"
	case strings.HasPrefix(line, "<<<<<<<"), strings.HasPrefix(line, "======="), strings.HasPrefix(line, ">>>>>>>"):
		return "resolve the merge conflict"
	case strings.Contains(line, "*") && (strings.Contains(reason, "anchor") || strings.Contains(reason, "alphabetic")):
		return `put a value that starts with "*" in quotes, or define its anchor earlier in this document`
	case strings.Contains(reason, "control characters"):
		return "save the file as plain text in UTF-8"
	}
	return "check the indentation, quotes and brackets here and just above"
}

func shiftLines(node *yaml.Node, by int) {
	node.Line += by
	for _, child := range node.Content {
		shiftLines(child, by)
	}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
