package manifest_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/registry"
)

const (
	first  = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\n  annotations: {note: \"é😀\"}\n"
	second = "apiVersion: v1\nkind: Service\nmetadata:\n  name: b\n"
	both   = first + "---\n" + second

	firstJSON  = `{"apiVersion":"v1","kind":"Service","metadata":{"name":"a","annotations":{"note":"é😀"}}}`
	secondJSON = `{"apiVersion":"v1","kind":"Service","metadata":{"name":"b"}}`
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func item(text string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
}

// forms are ways to write the same two objects.
var forms = map[string]string{
	"several documents":        both,
	"no last line end":         strings.TrimSpace(both),
	"comments":                 "# head\n" + first + "  # inside\n--- # marker\n" + second + "# tail",
	"empty documents":          "---\n---\n" + first + "---\n\n---\n# Source: chart/templates/off.yaml\n---\nnull\n---\n" + second + "---",
	"directive and end marks":  "%YAML 1.2\n---\n" + first + "...\n---\n" + second + "...\n",
	"CRLF":                     strings.ReplaceAll(both, "\n", "\r\n"),
	"CR":                       strings.ReplaceAll(both, "\n", "\r"),
	"BOM":                      "\ufeff" + both,
	"BOMs of joined files":     "\ufeff" + first + "\ufeff---\n" + second,
	"UTF-16 from PowerShell":   inUTF16(binary.LittleEndian, "\ufeff"+strings.ReplaceAll(both, "\n", "\r\n")),
	"UTF-16, big-endian":       inUTF16(binary.BigEndian, "\ufeff"+both),
	"UTF-16 without a BOM":     inUTF16(binary.LittleEndian, both),
	"Latin-1 in a comment":     "# caf\xe9\n" + both,
	"List":                     "apiVersion: v1\nitems:\n" + item(first) + item(second) + "kind: List\nmetadata:\n  resourceVersion: \"\"\n",
	"empty Lists":              "{apiVersion: v1, kind: List, items: []}\n---\n" + both + "---\n{apiVersion: v1, kind: List, items: null}",
	"a bare list":              item(first) + item(second),
	"JSON in a row":            firstJSON + "\n" + secondJSON,
	"JSON between markers":     firstJSON + "\n---\n" + secondJSON,
	"JSON List, tabs, escapes": "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"List\",\n\t\"items\": [" + strings.Replace(firstJSON, "é😀", `\u00e9\ud83d\ude00`, 1) + ",\n\t" + secondJSON + "]\n}",
	"JSON in UTF-16":           inUTF16(binary.LittleEndian, "\ufeff["+firstJSON+","+secondJSON+"]\r\n"),
	"anchors and merges": "apiVersion: &v v1\nkind: List\nitems:\n- &base\n  apiVersion: *v\n  kind: Service\n  metadata: {name: a, annotations: {note: é😀}}\n" +
		"- <<: *base\n  metadata: {name: b}\n",
}

func TestEveryFormMeansTheSame(t *testing.T) {
	for name, text := range forms {
		documents, err := manifest.Read("f.yaml", []byte(text))
		if err != nil || len(documents) != 2 {
			t.Errorf("%s: %d documents, %v", name, len(documents), err)
			continue
		}
		for i, want := range []string{firstJSON, secondJSON} {
			if d := documents[i]; canonical(t, d.JSON) != canonical(t, []byte(want)) || d.Kind != "Service" || d.Name != "ab"[i:i+1] {
				t.Errorf("%s: document %d is %s %q: %s", name, i, d.Kind, d.Name, d.JSON)
			}
		}
	}
}

// canonical sorts the keys.
func canonical(t *testing.T, text []byte) string {
	t.Helper()
	sorted, err := yaml.YAMLToJSON(text)
	if err != nil {
		t.Fatal(err)
	}
	return string(sorted)
}

func TestItemsOfATypedListTakeItsType(t *testing.T) {
	documents, err := manifest.Read("f.json", []byte(`{"apiVersion":"v1","kind":"ServiceList","items":[{"metadata":{"name":"a","namespace":"shop"}}]}`))
	if err != nil || len(documents) != 1 {
		t.Fatalf("%d documents, %v", len(documents), err)
	}
	if d := documents[0]; d.APIVersion != "v1" || d.Kind != "Service" || d.Namespace != "shop" {
		t.Errorf("got %+v", d)
	}
}

// The library is the one that kubectl converts YAML with.
func TestValuesMeanWhatTheyDoToKubectl(t *testing.T) {
	for _, value := range []string{
		"yes", "Off", "n", `"yes"`, "True", "~", "", "80", "'80'", "0x50", "0o17", "017", "08", "1_000", "+1", "1.0", "1.10", "1e3", ".5",
		"12:30", "2026-01-02", "2026-01-02T03:04:05Z", "10.0.0.1", "::1", "!!str 80", "!!binary aGk=", "9223372036854775807",
		"|\n  a\n  ---\n  b", ">-\n  a\n  b", "a # b", "a#b", `"\u00e9\t"`, "[a, b,]",
	} {
		text := []byte("key: " + value + "\n")
		want, err := yaml.YAMLToJSON(text)
		if err != nil {
			t.Fatal(err)
		}
		if documents, err := manifest.Parse("f.yaml", text); err != nil || string(documents[0].JSON) != string(want) {
			t.Errorf("%s: got %q, %v; want %s", value, jsonOf(documents), err, want)
		}
	}
}

// faults each follow a good document, so their first line is the file's seventh.
var faults = map[string]string{
	"```yaml\na: 1\n":             `f.yaml:7: not valid YAML: found character that cannot start any token; remove the lines of Markdown's code fence`,
	"a:\u00a01\nb: 2\n":           `f.yaml:8: not valid YAML: mapping values are not allowed in this context; replace the no-break spaces here or just above by plain ones`,
	"// note\n{\n\"a\": 1}\n":     `f.yaml:9: not valid YAML: mapping values are not allowed in this context; remove the comment that starts with "//"`,
	"a:\n\tb: 1\n":                `f.yaml:8: not valid YAML: found character that cannot start any token; indent with spaces, not tabs`,
	"a:\n  b: 1\n  c: 2\n d: 3\n": `f.yaml:10: not valid YAML: did not find expected key; check the indentation, quotes and brackets here and just above`,
	"hosts:\n- *.example.com\n":   `f.yaml:8: not valid YAML: did not find expected alphabetic or numeric character; put a value that starts with "*" in quotes, or define its anchor earlier in this document`,
	"a: 1\nb: *missing\n":         `f.yaml:8: not valid YAML: unknown anchor 'missing' referenced; put a value that starts with "*" in quotes, or define its anchor earlier in this document`,
	"a: {{ .Values.a }}\n":        `f.yaml:7: a field's name must be plain text; if this is a template, render it first`,
	"a: 1\nb: 2\na: 3\n":          `f.yaml:9: "a" is already set on line 7; keep one of the two`,
	second + second:               `f.yaml:11: apiVersion is already set on line 7; put a line "---" between objects`,
	"a: caf\xe9\n":                `f.yaml:7: the text is not valid UTF-8 or UTF-16; save the file as UTF-8`,
	"just some words\n":           `f.yaml:7: not an object; an object has the fields apiVersion, kind and metadata, each followed by ": "`,
	"apiVersion: v1\nKind: A\n":   `f.yaml:7: the object has no "kind"; add it, or check its spelling and indentation`,
	"kind: List\nitem: []\n":      `f.yaml:7: the List has no "items"; check the spelling of its fields`,
	"<<: 1\n":                     `f.yaml:7: "<<" can merge only objects`,
}

func TestAFaultNamesItsLineAndHidesNoOtherDocument(t *testing.T) {
	for text, want := range faults {
		documents, err := manifest.Read("f.yaml", []byte(first+"---\n"+text+"---\n"+second))
		if got := fmt.Sprint(err); got != want || len(documents) != 2 {
			t.Errorf("%q: %d documents and\n%s\nwant 2 and\n%s", text, len(documents), got, want)
		}
	}
}

func TestBrokenJSONIsReportedAsJSON(t *testing.T) {
	_, err := manifest.Read("f.json", []byte("{\n  \"kind\": \"Service\",\n  \"spec\": {\"a\": 1 \"b\": 2}\n}"))
	if want := "f.json:3: not valid JSON: "; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s...", err, want)
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	var keys strings.Builder
	for i := range 25_000 {
		fmt.Fprintf(&keys, "k%d,", i)
	}
	doubling := "a0: &a0 [x, x]\n"
	for i := range 30 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ name, text, want string }{
		{"f.yaml", strings.Repeat(" ", manifest.MaxSize), ""},
		{"f.yaml", strings.Repeat(" ", manifest.MaxSize+1), "larger than the limit of 16 MiB"},
		{"f.json", nested(manifest.MaxDepth), ""},
		{"f.json", nested(manifest.MaxDepth + 1), "deeper than the limit of 100 levels"},
		{"f.json", nested(100_000), "deeper than the limit of 100 levels"},
		{"f.yaml", "a: " + nested(manifest.MaxDepth), "deeper than the limit of 100 levels"},
		{"f.yaml", "a: " + nested(100_000), "deeper than the limit of 100 levels"},
		{"f.yaml", "a: &a [*a]", "let no anchor contain an alias of itself"},
		{"f.yaml", doubling, "more than the limit of 4 MiB"},
		{"f.yaml", "a: " + strings.Repeat("{<<: ", 90) + "{" + keys.String() + strings.Repeat("}", 91), "more than the limit of 4 MiB"},
		{"f.yaml", strings.Repeat("- 1\n", manifest.MaxDocumentEntries+1), "the document has more than the limit of 1000000"},
		{"f.yaml", strings.Repeat("#\n\n", manifest.MaxDocumentEntries+1), "the document has more than the limit of 1000000"},
		{"f.json", "[" + strings.Repeat("[],", manifest.MaxObjectEntries) + "[]]", "the object has 200001 fields and list items; keep to the limit of 200000"},
		{"f.yaml", strings.Repeat("a: [\n#"+strings.Repeat(",", 800_000)+"\n---\n", 2), "the file has more than the limit of 1500000"},
		{"f.json", strings.Repeat("{}", manifest.MaxObjects+1), "the file has more than the limit of 200000 objects"},
	} {
		_, err := manifest.Parse(c.name, []byte(c.text))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q (%d bytes): got %v, want %q", c.text, len(c.text), err, c.want)
		}
	}
}

func TestAnErrorShowsTwentyProblemsAndCountsTheRest(t *testing.T) {
	err := &manifest.Error{Problems: slices.Repeat([]registry.Problem{{Reason: "wrong"}}, 23)}
	if text := err.Error(); strings.Count(text, "wrong") != 20 || !strings.HasSuffix(text, "\nand 3 more") {
		t.Errorf("got:\n%s", text)
	}
}

func TestDecodeNamesEveryFieldAtFault(t *testing.T) {
	documents, err := manifest.Read("f.yaml", []byte(`apiVersion: v1
kind: Service
metadata:
  name: a
  labels:
    app.kubernetes.io/version: 1.0
spec:
  ports:
  - port: 80
  - port: "81"
    targetport: 8081
  selector: [app]
status:
  fromALaterVersion: true
`))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, problem := range manifest.Decode(documents[0], new(corev1.Service)) {
		got = append(got, problem.String())
	}
	want := []string{
		`f.yaml:6: metadata.labels.app.kubernetes.io/version: "1": must be a string; write a single value, in quotes`,
		`f.yaml:10: spec.ports[1].port: "81": must be a whole number within range; write digits only, without quotes`,
		`f.yaml:11: spec.ports[1].targetport: unknown field; did you mean "targetPort"?`,
		`f.yaml:12: spec.selector: "[\"app\"]": must be an object; write its fields as "name: value" lines, indented below it`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("problems (-want +got):\n%s", diff)
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range forms {
		f.Add([]byte(text))
	}
	for text := range faults {
		f.Add([]byte(text))
	}
	located := regexp.MustCompile(`^f\.json:[1-9]\d*$`)
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, err := manifest.Read("f.json", data)
		broken, ok := errors.AsType[*manifest.Error](err)
		if !ok {
			if broken = new(manifest.Error); err != nil {
				t.Fatalf("an error without a position: %v", err)
			}
		}
		for _, d := range documents {
			if !json.Valid(d.JSON) {
				t.Errorf("not JSON: %s", d.JSON)
			}
			broken.Problems = append(broken.Problems, manifest.Decode(d, new(corev1.Service))...)
		}
		for _, problem := range broken.Problems {
			if !located.MatchString(problem.Position) || problem.Reason == "" {
				t.Errorf("a problem without a line or a reason: %+v", problem)
			}
		}
	})
}

func jsonOf(documents []manifest.Document) (texts []string) {
	for _, d := range documents {
		texts = append(texts, string(d.JSON))
	}
	return texts
}
