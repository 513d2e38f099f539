package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

const ownNamespaceOnly = `
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default}
spec: {egress: [{hosts: ["./*"]}]}
`

// Scope limits every sidecar to its own namespace, until the test ends.
func (m *Mesh) Scope(t testing.TB) {
	t.Helper()
	m.API.Apply(t, RootNamespace, ownNamespaceOnly)
	t.Cleanup(func() { m.API.Delete(t, RootNamespace, ownNamespaceOnly) })
}

// AddRules gives each Service a DestinationRule with a subset, and a VirtualService that routes to it.
func (m *Mesh) AddRules(t testing.TB) {
	t.Helper()
	ctx := t.Context()
	InParallel(t, m.Services, func(n int) error {
		return errors.Join(
			m.applyRule(ctx, Service(n), "DestinationRule", fmt.Sprintf(
				"{host: %s, trafficPolicy: {outlierDetection: {consecutive5xxErrors: 5}}, subsets: [{name: v1, labels: {version: v1}}]}", Service(n).Name())),
			m.SetRoute(ctx, Service(n), "default"))
	})
}

// SetRoute writes a Service's VirtualService, with a route of the given name.
func (m *Mesh) SetRoute(ctx context.Context, s Service, name string) error {
	return m.applyRule(ctx, s, "VirtualService", fmt.Sprintf(
		"{hosts: [%s], http: [{name: %s, timeout: 5s, route: [{destination: {host: %[1]s, subset: v1}}]}]}", s.Name(), name))
}

// applyRule spares each write the search for its kind that the harness makes.
func (m *Mesh) applyRule(ctx context.Context, s Service, kind, spec string) error {
	return m.client.Discovery().RESTClient().Patch(types.ApplyPatchType).
		AbsPath("/apis/networking.istio.io/v1/namespaces", s.Namespace(), strings.ToLower(kind)+"s", s.Name()).
		Param("fieldManager", "fleet").
		Body(fmt.Appendf(nil, "apiVersion: networking.istio.io/v1\nkind: %s\nmetadata: {name: %s}\nspec: %s", kind, s.Name(), spec)).
		Do(ctx).Error()
}
