package harness

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, users: ["system:apiserver"]}
- {level: Metadata}
`

// AuditEvent is a request that the API server has answered. A watch appears
// twice: at the stages ResponseStarted and ResponseComplete.
type AuditEvent struct {
	Stage, Verb, RequestURI, UserAgent string
	User                               struct{ Username string }
	ObjectRef                          struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus                     struct{ Code int }
}

// AuditLog returns the requests so far, to a server started with Audit.
func (s *APIServer) AuditLog(t testing.TB) []AuditEvent {
	t.Helper()
	log, err := os.ReadFile(s.auditPath)
	Must(t, err)
	var events []AuditEvent
	for line := range bytes.Lines(log) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // still being written
		}
		var event AuditEvent
		Must(t, json.Unmarshal(line, &event))
		events = append(events, event)
	}
	return events
}
