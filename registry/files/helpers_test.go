package files_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/testing/testkind"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
	"github.com/fairway-mesh/fairway/registry/serviceentry"
	"github.com/fairway-mesh/fairway/registry/sourcetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A policy stands for a security policy, which fails closed if any of it is unreadable.
type policy struct{ closed bool }

func (p policy) Equal(other registry.Value) bool { return p == other }

var policyKind = kinds.Kind{
	Group: "security.istio.io", Name: "PeerAuthentication", Versions: []string{"v1"}, FailsClosed: true,
	NewSpec: func() proto.Message { return new(security.PeerAuthentication) },
	Convert: func(o kinds.Object) (registry.Value, []registry.Problem) {
		return policy{closed: len(o.Unreadable) > 0}, o.Unreadable
	},
}

func options(path string) files.Options {
	return files.Options{Path: path, Kinds: append(serviceentry.Kinds(), policyKind, testkind.Kind())}
}

// entry returns a ServiceEntry of seven lines, the last a document marker.
func entry(name string, port int) string {
	return fmt.Sprintf(`apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: %[1]s}
spec:
  hosts: [%[1]s.example.com]
  ports: [{name: http, number: %d, protocol: HTTP}]
---
`, name, port)
}

// summary lists the services, each as "name:port".
func summary(s sourcetest.State) string {
	var all []string
	for _, ref := range slices.SortedFunc(maps.Keys(s.Records), registry.Ref.Compare) {
		if service, ok := s.Records[ref].Value.(*registry.Service); ok {
			all = append(all, fmt.Sprintf("%s:%d", ref.Name, service.Ports[0].Number))
		}
	}
	return strings.Join(all, " ")
}

// serves passes if the summary is one of the given ones.
func serves(want ...string) func(sourcetest.State) error {
	return func(s sourcetest.State) error {
		if got := summary(s); !slices.Contains(want, got) {
			return fmt.Errorf("it serves %q, want one of %q", got, want)
		}
		return nil
	}
}

// reports passes if some problem holds the text or, for "", if there is none.
func reports(text string) func(sourcetest.State) error {
	return func(s sourcetest.State) error {
		var all string
		for _, record := range s.Records {
			for _, problem := range record.Problems {
				all += problem.String() + "\n"
			}
		}
		if !strings.Contains(all, text) || text == "" && all != "" {
			return fmt.Errorf("it reports %q, want %q", all, text)
		}
		return nil
	}
}

// save replaces a file in one step.
func save(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	scratch := filepath.Join(filepath.Dir(path), ".scratch")
	must(t, os.WriteFile(scratch, []byte(text), 0o600))
	must(t, os.Rename(scratch, path))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
