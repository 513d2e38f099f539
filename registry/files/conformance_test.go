package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
	"github.com/fairway-mesh/fairway/registry/sourcetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	folder, link := t.TempDir(), filepath.Join(t.TempDir(), "config")
	must(t, os.Symlink(folder, link))
	sourcetest.Run(t, sourcetest.Backend{
		NewSource: func(*testing.T) registry.Source { return files.New(options(link)) },
		Put: func(t *testing.T, s sourcetest.Service) {
			text := fmt.Sprintf(`apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {ports: [{name: http, port: %[2]d}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}}
addressType: IPv4
ports: [{name: http, port: %[2]d}]
endpoints:
`, s.Name, s.Port)
			for _, instance := range s.Instances {
				text += fmt.Sprintf("- {addresses: [%s], conditions: {ready: %t}}\n", instance.Address, instance.Healthy)
			}
			save(t, filepath.Join(folder, s.Name+".yaml"), text)
		},
		Delete: func(t *testing.T, name string) { must(t, os.Remove(filepath.Join(folder, name+".yaml"))) },
		Interrupt: func(t *testing.T) func() {
			must(t, os.Remove(link))
			return func() { must(t, os.Symlink(folder, link)) }
		},
	})
}
