package mesh_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// The values that take the place of an example's own.
var (
	awkwardNumbers = []json.Number{
		"-1", "0", "1", "2", "0.0000001", "99.9999999", "100", "101", "599", "600", "15001", "15006", "15021", "65535", "65536",
		"5000011", "8388608", "2147483647", "4294967295", "18446744073709551615", "1e38",
	}
	awkwardDurations = []string{"0s", "-1s", "1ns", "999us", "1ms", "1500us", "1s", "301s", "32767s", "87600h", "2000000h"}
	awkwardTexts     = []string{
		"", " ", "a", "A", "0", "-", "_", ".", "*", "**", "*.", "*a", "a*", "a*b", "*.*", "/", "//", "~", "|", ":", "?", "#", "%", "%A%", "%REQ(", `\`, `\9`, `"`,
		"\x00", "\t", "\r\n", "\x7f", "é", "\u2028", "😀", "{*}", "{**}/{**}", "(", "[", "(?i)", `\pL{9}`, `.{700}`, `(a{99}){99}`, `\C`, `\8`,
		":path", ":authority", ":scheme", "Host", "content-length", "x-envoy-internal", "grpc-timeout", "request.headers[:path]", "request.headers[a b]",
		"0.0.0.0", "::", "0.0.0.0/0", "::/0", "::ffff:10.1.0.1", "::ffff:10.1.0.0/112", "fe80::1%lo", "127.0.0.1", "[::1]:80", "10.1.0.1", "10.96.0.1",
		"localhost", "localhost.", "unix:///a", "unix://@a", "unix://@" + strings.Repeat("a", 106), "unix:///" + strings.Repeat("a", 106), "spiffe://",
		strings.Repeat("a", 63), strings.Repeat("a.", 126) + "a", strings.Repeat("a", 256), strings.Repeat(".", 1024), strings.Repeat("é", 2048),
		strings.Repeat("%", 8192), strings.Repeat("a", 16385), strings.Repeat("a", 70000),
	}
)

// An example is a valid object, as JSON.
type example []byte

// A site is a field or a list item of an example.
type site struct {
	example int
	path    []string
}

// A mutator makes awkward objects from the examples in testdata/awkward, which has one file for each kind.
type mutator struct {
	random   *rand.Rand
	examples []example
	kinds    []string
	sites    []site
	byField  map[string][]string // the texts that the examples have under each field name, such as an enum's values
}

func newMutator(t *testing.T, random *rand.Rand) *mutator {
	t.Helper()
	m := &mutator{random: random, byField: map[string][]string{}}
	files, err := filepath.Glob("testdata/awkward/*.yaml")
	harness.Must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		harness.Must(t, err)
		m.kinds = append(m.kinds, strings.TrimSuffix(filepath.Base(file), ".yaml"))
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			object, err := yaml.YAMLToJSON([]byte(document))
			harness.Must(t, err)
			m.examples = append(m.examples, object)
			m.addSites(nil, object)
		}
	}
	return m
}

// children returns the fields of a JSON object or the items of a list, and nothing for any other value.
func children(value json.RawMessage) (fields map[string]json.RawMessage, items []json.RawMessage) {
	if json.Unmarshal(value, &fields) != nil && json.Unmarshal(value, &items) != nil {
		return nil, nil
	}
	return fields, items
}

func (m *mutator) addSites(path []string, value json.RawMessage) {
	if len(path) > 1 { // which leaves the kind and its version alone
		m.sites = append(m.sites, site{len(m.examples) - 1, slices.Clone(path)})
	}
	var text string
	if json.Unmarshal(value, &text) == nil {
		m.byField[path[len(path)-1]] = append(m.byField[path[len(path)-1]], text)
	}
	fields, items := children(value)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		m.addSites(append(path, name), fields[name])
	}
	for i, item := range items {
		m.addSites(append(path, strconv.Itoa(i)), item)
	}
}

// mutate changes a value at a path within it, and says how. A path that is gone changes nothing.
func (m *mutator) mutate(t *testing.T, value json.RawMessage, path []string) (changed json.RawMessage, how string) {
	t.Helper()
	fields, items := children(value)
	step, last := path[0], len(path) == 1
	index, err := strconv.Atoi(step)
	switch inList := err == nil && index < len(items); {
	case !inList && fields[step] == nil:
		return value, "is gone"
	case !last && inList:
		items[index], how = m.mutate(t, items[index], path[1:])
	case !last:
		fields[step], how = m.mutate(t, fields[step], path[1:])
	case inList && m.random.IntN(4) == 0:
		times := pick(m.random, []int{0, 2, 140})
		items, how = slices.Replace(items, index, index+1, slices.Repeat(items[index:index+1], times)...), fmt.Sprint("occurs ", times, " times")
	case inList:
		items[index] = m.awkward(t, step, items[index])
		how = fmt.Sprintf("is %.60s", items[index])
	case m.random.IntN(8) == 0:
		delete(fields, step)
		how = "is left out"
	case m.random.IntN(6) == 0: // for the keys of maps
		name := m.text(step, step)
		fields[name] = fields[step]
		delete(fields, step)
		how = fmt.Sprintf("is named %.60q", name)
	default:
		fields[step] = m.awkward(t, step, fields[step])
		how = fmt.Sprintf("is %.60s", fields[step])
	}
	if fields != nil {
		return marshal(t, fields), how
	}
	return marshal(t, items), how
}

// awkward returns another value of the same type.
func (m *mutator) awkward(t *testing.T, field string, value json.RawMessage) json.RawMessage {
	t.Helper()
	var text string
	switch first := value[0]; {
	case first == '{':
		return json.RawMessage("{}")
	case first == '[':
		return json.RawMessage("[]")
	case first == 't' || first == 'f':
		return marshal(t, first == 'f')
	case json.Unmarshal(value, &text) != nil:
		return marshal(t, pick(m.random, awkwardNumbers))
	}
	if _, err := time.ParseDuration(text); err == nil {
		return marshal(t, pick(m.random, awkwardDurations))
	}
	return marshal(t, m.text(field, text))
}

func (m *mutator) text(field, old string) string {
	switch awkward := pick(m.random, awkwardTexts); m.random.IntN(4) {
	case 0:
		return old + awkward
	case 1:
		return pick(m.random, append(slices.Clip(m.byField[field]), strings.ToUpper(old)))
	default:
		return awkward
	}
}

func marshal[T any](t *testing.T, value T) json.RawMessage {
	t.Helper()
	encoded, err := json.Marshal(value)
	harness.Must(t, err)
	return encoded
}
