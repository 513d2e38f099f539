package fleet

import (
	"context"
	"errors"
	"fmt"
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

// applyRule writes an object with a Service's name and namespace.
func (m *Mesh) applyRule(ctx context.Context, s Service, kind, spec string) error {
	return m.apply(ctx, kind, s.Namespace(), s.Name(), spec)
}

var resources = map[string]struct{ group, plural string }{
	"AuthorizationPolicy": {"security.istio.io", "authorizationpolicies"},
	"DestinationRule":     {"networking.istio.io", "destinationrules"},
	"ServiceEntry":        {"networking.istio.io", "serviceentries"},
	"Sidecar":             {"networking.istio.io", "sidecars"},
	"VirtualService":      {"networking.istio.io", "virtualservices"},
}

// apply spares each write the search for its kind that the harness makes.
func (m *Mesh) apply(ctx context.Context, kind, namespace, name, spec string) error {
	resource := resources[kind]
	return m.client.Discovery().RESTClient().Patch(types.ApplyPatchType).
		AbsPath("/apis", resource.group, "v1/namespaces", namespace, resource.plural, name).
		Param("fieldManager", "fleet").
		Body(fmt.Appendf(nil, "apiVersion: %s/v1\nkind: %s\nmetadata: {name: %s}\nspec: %s", resource.group, kind, name, spec)).
		Do(ctx).Error()
}
