package manifest

import (
	"bytes"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/internal/brief"
)

// maxSearched bounds the bytes of one file that are parsed again and again to find a line.
const maxSearched = 256 << 10

var errorPattern = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?(.*)`)

// diagnose finds the line at fault. The parser names none, or the start of the enclosing block, so
// this looks for the shortest run of lines that fails in the same way.
func (r *reader) diagnose(text []byte, err error) fault {
	parts := errorPattern.FindStringSubmatch(brief.Text(err.Error(), 200)) // it may quote an anchor
	f := fault{reason: "not valid YAML: " + parts[2]}
	lines := bytes.Count(bytes.TrimSuffix(text, []byte("\n")), []byte("\n")) + 1
	if r.searched+len(text) > maxSearched {
		f.line, _ = strconv.Atoi(parts[1]) // zero if the parser names no line
	} else {
		r.searched += len(text)
		f.line = 1 + sort.Search(lines, func(i int) bool {
			_, shorter := parseDocument(firstLines(text, i+1))
			return shorter != nil && shorter.Error() == err.Error()
		})
	}
	f.line = max(1, min(f.line, lines))
	f.remedy = syntaxRemedy(text, f.line, parts[2])
	if strings.HasPrefix(parts[2], "exceeded max depth") { // the parser's own limit, far beyond ours
		f.reason, f.remedy = tooDeep, "flatten it"
	}
	return f
}

func firstLines(text []byte, count int) []byte {
	end := 0
	for line := range bytes.Lines(text) {
		if count--; count < 0 {
			break
		}
		end += len(line)
	}
	return text[:end]
}

// syntaxRemedy looks at the line before the fault too, as a slip often shows only on the next line.
func syntaxRemedy(text []byte, number int, reason string) string {
	text = firstLines(text, number)
	line, near := string(text[len(firstLines(text, number-1)):]), string(text[len(firstLines(text, number-2)):])
	content := strings.TrimLeft(line, " ")
	switch {
	case strings.HasPrefix(content, "\t"):
		return "indent with spaces, not tabs"
	case strings.Contains(near, "\u00a0"):
		return "replace the no-break spaces here or just above by plain ones"
	case strings.HasPrefix(content, "```"):
		return "remove the lines of Markdown's code fence"
	case hasSlashComment(text):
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

func hasSlashComment(text []byte) bool {
	for line := range bytes.Lines(text) {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("//")) {
			return true
		}
	}
	return false
}
