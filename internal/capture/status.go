package capture

import "encoding/json"

// InjectedByIstiod reports whether a pod's [StatusAnnotation] is istiod's, which always has the key
// "volumes". Fairway's never does.
func InjectedByIstiod(annotations map[string]string) bool {
	var status struct {
		Volumes json.RawMessage `json:"volumes"`
	}
	return json.Unmarshal([]byte(annotations[StatusAnnotation]), &status) == nil && status.Volumes != nil
}
