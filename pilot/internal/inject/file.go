package inject

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/manifest"
)

// templates says where each kind, by API group, keeps its pod.
var templates = map[[2]string][]string{
	{"", "Pod"}:                   {},
	{"", "PodTemplate"}:           {"template"},
	{"", "ReplicationController"}: {"spec", "template"},
	{"apps", "DaemonSet"}:         {"spec", "template"},
	{"apps", "Deployment"}:        {"spec", "template"},
	{"apps", "ReplicaSet"}:        {"spec", "template"},
	{"apps", "StatefulSet"}:       {"spec", "template"},
	{"batch", "Job"}:              {"spec", "template"},
	{"batch", "CronJob"}:          {"spec", "jobTemplate", "spec", "template"},
}

// File returns the objects of a manifest as YAML, with every pod among them injected. If any
// cannot be, it returns none.
func (s Settings) File(name string, content []byte) (injected []byte, warnings []string, err error) {
	documents, err := manifest.Read(name, content)
	if err != nil {
		return nil, nil, err
	}
	var texts []string
	var errs []error
	for _, document := range documents {
		where := fmt.Sprintf("%s: %s %s", document.Position(""), document.Kind, document.Name)
		object, found, err := s.object(document)
		if err == nil {
			object, err = yaml.JSONToYAML(object)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", where, err))
		}
		for _, warning := range found {
			warnings = append(warnings, where+": "+warning)
		}
		texts = append(texts, string(object))
	}
	if len(errs) > 0 {
		return nil, nil, errors.Join(errs...)
	}
	return []byte(strings.Join(texts, "---\n")), warnings, nil
}

func (s Settings) object(document manifest.Document) (object []byte, warnings []string, err error) {
	group, _, versioned := strings.Cut(document.APIVersion, "/")
	if !versioned {
		group = ""
	}
	fields, hasPod := templates[[2]string{group, document.Kind}]
	if !hasPod {
		return document.JSON, nil, nil
	}
	template, prefix := json.RawMessage(document.JSON), ""
	for _, field := range fields {
		var parent map[string]json.RawMessage
		if json.Unmarshal(template, &parent) != nil || parent[field] == nil {
			return nil, nil, fmt.Errorf("it has no %s", strings.Join(fields, "."))
		}
		template, prefix = parent[field], prefix+"/"+field
	}
	result, err := s.Pod(template)
	if err != nil {
		return nil, nil, err
	}
	for i := range result.Patch {
		result.Patch[i].Path = prefix + result.Patch[i].Path
	}
	object, err = result.Patch.Apply(document.JSON)
	return object, result.Warnings, err
}

// Apply returns a JSON document with the patch applied.
func (p Patch) Apply(document []byte) ([]byte, error) {
	encoded, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	decoded, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return nil, err
	}
	return decoded.Apply(document)
}
