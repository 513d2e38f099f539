package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/fairway-mesh/fairway/cni/internal/netconf"
)

// A chain is the text of a configuration list. It is edited in place, not decoded and encoded, so
// that taking the entry out again gives the primary CNI its file back byte for byte.
type chain struct {
	text    []byte
	plugins []element
}

// An element is one plugin's place in the text.
type element struct {
	start, end int
	kind       string // its "type", which names its binary
}

func (e element) ours() bool { return e.kind == netconf.PluginType }

func parseChain(text []byte) (chain, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return chain{}, err
	}
	if !bytes.HasPrefix(fields["plugins"], []byte("[")) {
		return chain{}, errors.New(`it has no list of "plugins"`)
	}

	// The text is valid JSON, so the decoder cannot fail. Of repeated keys the last counts.
	decoder := json.NewDecoder(bytes.NewReader(text))
	var value json.RawMessage
	var listStart int
	for _, _ = decoder.Token(); decoder.More(); {
		key, _ := decoder.Token()
		if _ = decoder.Decode(&value); key == "plugins" {
			listStart = int(decoder.InputOffset()) - len(value)
		}
	}

	c := chain{text: text}
	decoder = json.NewDecoder(bytes.NewReader(text[listStart:]))
	for _, _ = decoder.Token(); decoder.More(); {
		_ = decoder.Decode(&value)
		var plugin struct {
			Type string `json:"type"`
		}
		if json.Unmarshal(value, &plugin) != nil || plugin.Type == "" {
			return chain{}, fmt.Errorf(`plugin %d has no "type"`, len(c.plugins)+1)
		}
		end := listStart + int(decoder.InputOffset())
		c.plugins = append(c.plugins, element{start: end - len(value), end: end, kind: plugin.Type})
	}
	if len(c.plugins) == 0 || c.plugins[0].ours() {
		return chain{}, errors.New("it does not start with a plugin that makes a network")
	}
	return c, nil
}

// wrap returns a list whose only plugin is a single plugin's configuration.
func wrap(single []byte) ([]byte, error) {
	var network struct {
		CNIVersion string `json:"cniVersion,omitempty"`
		Name       string `json:"name"`
	}
	if err := json.Unmarshal(single, &network); err != nil {
		return nil, err
	}
	head, err := json.Marshal(network)
	return slices.Concat(head[:len(head)-1], []byte(`,"plugins":[`+"\n"), bytes.TrimSpace(single), []byte("\n]}\n")), err
}

// unwrap undoes wrap.
func (c chain) unwrap() []byte {
	return slices.Concat(c.text[c.plugins[0].start:c.plugins[0].end], []byte("\n"))
}

func (c chain) entries() []element {
	return slices.DeleteFunc(slices.Clone(c.plugins), func(e element) bool { return !e.ours() })
}

// without returns the text with no entry of ours.
func (c chain) without() []byte {
	text := slices.Clone(c.text)
	for i, plugin := range slices.Backward(c.plugins) {
		if plugin.ours() {
			text = slices.Delete(text, c.plugins[i-1].end, plugin.end)
		}
	}
	return text
}

// with returns the text with entry as the only one of ours. One that is there already keeps its
// place and its layout: insisting on either would start a fight with another installer.
func (c chain) with(entry netconf.Entry) []byte {
	encoded, _ := json.Marshal(entry) // strings and booleans
	if ours := c.entries(); len(ours) == 1 && sameEntry(c.text[ours[0].start:ours[0].end], encoded) {
		return c.text
	}
	text := c.without()
	afterLast := len(c.text) - c.plugins[len(c.plugins)-1].end
	return slices.Insert(text, len(text)-afterLast, append([]byte(",\n    "), encoded...)...)
}

func sameEntry(a, b []byte) bool {
	var first, second netconf.Entry
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}
