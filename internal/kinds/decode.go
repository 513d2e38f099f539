package kinds

import (
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/fairway-mesh/fairway/registry"
)

// Decode reads a whole object from JSON. What cannot be read of its spec is dropped and listed in
// [Object.Unreadable], and what cannot be read of its status is only dropped. An error means that
// the text is no JSON object, or that its metadata has the wrong types.
func (k Kind) Decode(object []byte) (Object, error) {
	var parts struct {
		Metadata struct {
			metav1.ObjectMeta
			ManagedFields skipped `json:"managedFields"` // large, and of no use here
		} `json:"metadata"`
		Spec   json.RawMessage `json:"spec"`
		Status json.RawMessage `json:"status"`
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(object, &parts); err != nil {
		return Object{}, fmt.Errorf("decoding a %s: %w", k.Name, err)
	}
	decoded := Object{Meta: parts.Metadata.ObjectMeta, Spec: k.NewSpec()}
	decoded.Unreadable = DecodeMessage(parts.Spec, decoded.Spec, "spec")
	if k.NewStatus != nil {
		decoded.Status = k.NewStatus()
		DecodeMessage(parts.Status, decoded.Status, "status")
	}
	return decoded, nil
}

// DecodeMessage fills an empty message from JSON as Istio writes it: protobuf's mapping, with Go's
// durations besides. It keeps all that it can read, and returns a problem for each field that it
// cannot, with a Field that starts with path.
func DecodeMessage(text []byte, into proto.Message, path string) []registry.Problem {
	if len(text) == 0 || protojson.Unmarshal(text, into) == nil {
		return nil
	}
	proto.Reset(into)
	var s salvage
	if !isNull(text) {
		s.message(text, into.ProtoReflect(), path)
	}
	return s.problems
}

// skipped accepts any JSON value and keeps none of it.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }
