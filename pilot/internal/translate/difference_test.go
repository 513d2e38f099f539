package translate_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// tree returns a message as JSON's maps, lists and scalars.
func tree(t *testing.T, m proto.Message) (value any) {
	t.Helper()
	text, err := protojson.Marshal(m)
	harness.Must(t, err)
	harness.Must(t, yaml.Unmarshal(text, &value))
	return value
}

// difference returns the parts of after that before does not have. A field that has gone is null.
func difference(before, after any) any {
	switch after := after.(type) {
	case map[string]any:
		if before, ok := before.(map[string]any); ok {
			return changedFields(before, after)
		}
	case []any:
		if before, ok := before.([]any); ok {
			return changedItems(before, after)
		}
	}
	return after
}

func changedFields(before, after map[string]any) map[string]any {
	changed := map[string]any{}
	for key := range before {
		if after[key] == nil {
			changed[key] = nil
		}
	}
	for key, value := range after {
		if !reflect.DeepEqual(before[key], value) {
			changed[key] = difference(before[key], value)
		}
	}
	return changed
}

// changedItems writes "..." for items that stay, and "again" for one that changes as an earlier one did.
func changedItems(before, after []any) (changed []any) {
	for i, item := range after {
		equals := func(other any) bool { return reflect.DeepEqual(item, other) }
		if slices.ContainsFunc(before, equals) {
			if len(changed) == 0 || changed[len(changed)-1] != "..." {
				changed = append(changed, "...")
			}
			continue
		}
		if len(before) == len(after) {
			item = difference(before[i], item)
		}
		if slices.ContainsFunc(changed, equals) {
			item = "again"
		}
		changed = append(changed, item)
	}
	if len(after) < len(before) {
		changed = append(changed, "fewer than before")
	}
	return changed
}

func render(t *testing.T, value any) string {
	t.Helper()
	var node yaml.Node
	harness.Must(t, node.Encode(value))
	compact(&node)
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	harness.Must(t, encoder.Encode(&node))
	return text.String()
}

// compact puts whatever is short on one line, and returns about how wide that would be.
func compact(node *yaml.Node) (width int) {
	if rest, isType := strings.CutPrefix(node.Value, "type.googleapis.com/"); isType {
		node.Value = rest[strings.LastIndex(rest, ".")+1:]
	}
	width = len(node.Value) + 2
	for _, child := range node.Content {
		width += compact(child)
	}
	if node.Kind != yaml.ScalarNode && width <= 130 {
		node.Style = yaml.FlowStyle
	}
	return width
}
