package xdstest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unique"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/fairway-mesh/fairway/xds"
)

// A Resource is one message as a client received it.
type Resource struct {
	Name    string
	Version string // delta only

	body unique.Handle[string] // thousands of clients in one process hold the same bytes
}

func newResource(name, version string, packed *anypb.Any) Resource {
	return Resource{Name: name, Version: version, body: unique.Make(string(packed.GetValue()))}
}

// nameIn reads the name that each of Envoy's resource types keeps in its first field.
func nameIn(packed *anypb.Any) string {
	if !strings.Contains(packed.GetTypeUrl(), "/envoy.") {
		return ""
	}
	for rest := packed.GetValue(); ; {
		field, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return ""
		}
		if field == 1 {
			name, _ := protowire.ConsumeString(rest[1:])
			return name
		}
		rest = rest[size:]
	}
}

// Body returns the encoded message, which is empty for the zero Resource.
func (r Resource) Body() string {
	if r.body == (unique.Handle[string]{}) {
		return ""
	}
	return r.body.Value()
}

// A Config is resources by type URL and name.
type Config map[string]map[string]Resource

// ConfigOf returns what a client that subscribes to all of a snapshot must come to hold.
func ConfigOf(snapshot xds.Snapshot) Config {
	config := Config{}
	for typeURL, set := range snapshot.All() {
		config[typeURL] = map[string]Resource{}
		for name, r := range set.All() {
			config[typeURL][name] = newResource(name, r.Version(), &anypb.Any{Value: r.Bytes()})
		}
	}
	return config
}

// Names returns the sorted names of one type.
func (c Config) Names(typeURL string) []string { return slices.Sorted(maps.Keys(c[typeURL])) }

// Has reports whether there is such a resource, and its encoding contains each of the texts.
func (c Config) Has(typeURL, name string, texts ...string) bool {
	r, found := c[typeURL][name]
	return found && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(r.Body(), text) })
}

// Decode fills m from the resource of m's type with that name.
func (c Config) Decode(t testing.TB, name string, m proto.Message) {
	t.Helper()
	typeURL := "type.googleapis.com/" + string(proto.MessageName(m))
	r, found := c[typeURL][name]
	if !found {
		t.Fatalf("no %s %q among %q", shortType(typeURL), name, c.Names(typeURL))
	}
	if err := proto.Unmarshal([]byte(r.Body()), m); err != nil {
		t.Fatalf("%s %q: %v", shortType(typeURL), name, err)
	}
}

// Diff returns nil if c has the same names and bytes as want, and otherwise the first differences.
func (c Config) Diff(want Config) error {
	var faults []error
	for typeURL, wanted := range want {
		for name, r := range wanted {
			if held, found := c[typeURL][name]; !found {
				faults = append(faults, fmt.Errorf("lacks %s %q", shortType(typeURL), name))
			} else if held.body != r.body {
				faults = append(faults, fmt.Errorf("has other content for %s %q", shortType(typeURL), name))
			}
		}
	}
	for typeURL, held := range c {
		for name := range held {
			if !want.Has(typeURL, name) {
				faults = append(faults, fmt.Errorf("should not have %s %q", shortType(typeURL), name))
			}
		}
	}
	const shown = 10
	return errors.Join(faults[:min(len(faults), shown)]...)
}

func (c Config) clone() Config {
	cloned := make(Config, len(c))
	for typeURL, resources := range c {
		cloned[typeURL] = maps.Clone(resources)
	}
	return cloned
}

func shortType(typeURL string) string { return typeURL[strings.LastIndexByte(typeURL, '.')+1:] }
