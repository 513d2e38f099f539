package kinds

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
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
	decoded := k.DecodeParts(parts.Spec, parts.Status)
	decoded.Meta = parts.Metadata.ObjectMeta
	if k.ClusterScoped {
		decoded.Meta.Namespace = ""
	}
	return decoded, nil
}

// DecodeParts is [Kind.Decode] for a caller that reads the metadata itself. Either part may be empty.
func (k Kind) DecodeParts(spec, status json.RawMessage) Object {
	if k.decodeTyped != nil {
		return k.decodeTyped(spec, status)
	}
	decoded := Object{Spec: k.NewSpec()}
	decoded.Unreadable = DecodeMessage(spec, decoded.Spec, "spec")
	if k.NewStatus != nil {
		decoded.Status = k.NewStatus()
		DecodeMessage(status, decoded.Status, "status")
	}
	return decoded
}

// skipped accepts any JSON value and keeps none of it.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }
