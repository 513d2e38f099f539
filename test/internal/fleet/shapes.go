package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

// EntryPort is the TCP port that the entries of AddShapes share.
const EntryPort = 5432

// AddShapes adds config that is costly to a control plane whose lookups are not selective. All of it
// grows with the number of Services.
func (m *Mesh) AddShapes(t testing.TB) {
	t.Helper()
	ctx := t.Context()
	InParallel(t, m.Services, func(n int) error {
		s := Service(n)
		err := errors.Join(
			m.SetEntry(ctx, s, s.EntryIP()), m.SetPolicy(ctx, s, "default"), m.SetSourceRoute(ctx, s, "default"),
			m.applyRule(ctx, s, "Sidecar", fmt.Sprintf(`{workloadSelector: {labels: {app: %s}}, egress: [{hosts: ["./*"]}]}`, s.Name())))
		if n%ServicesPerNamespace != 0 {
			return err
		}
		return errors.Join(err, m.SetWildcardRule(ctx, s.Namespace(), "default"),
			m.apply(ctx, "ServiceEntry", s.Namespace(), "api",
				`{hosts: [api.example.com], exportTo: ["."], ports: [{name: tls, number: 443, protocol: TLS}], resolution: NONE}`))
	})

	var routes []string
	for n := 0; n < m.Services; n += 10 {
		routes = append(routes, fmt.Sprintf("{match: [{uri: {exact: /%d}}], route: [{destination: {host: %s.%s.svc.cluster.local}}]}",
			n, Service(n).Name(), Service(n).Namespace()))
	}
	if err := m.apply(ctx, "VirtualService", Service(0).Namespace(), "front",
		`{hosts: [front.example.com], exportTo: ["."], http: [`+strings.Join(routes, ", ")+"]}"); err != nil {
		t.Fatal(err)
	}
}

// EntryIP returns the address that AddShapes gives the entry beside the Service.
func (s Service) EntryIP() string { return address(200, int(s)) }

// SetEntry writes the TCP entry beside a Service.
func (m *Mesh) SetEntry(ctx context.Context, s Service, ip string) error {
	return m.applyRule(ctx, s, "ServiceEntry", fmt.Sprintf(
		"{hosts: [db-%d.example.com], addresses: [%s], ports: [{name: tcp, number: %d, protocol: TCP}], resolution: NONE}", s, ip, EntryPort))
}

// SetPolicy writes the policy that selects a Service's pods, and denies one path. All are in the root namespace.
func (m *Mesh) SetPolicy(ctx context.Context, s Service, path string) error {
	return m.apply(ctx, "AuthorizationPolicy", RootNamespace, s.Name(), fmt.Sprintf(
		`{selector: {matchLabels: {app: %s}}, action: DENY, rules: [{to: [{operation: {ports: ["%d"], paths: [/%s]}}]}]}`, s.Name(), targetPort, path))
}

// SetSourceRoute writes a Service's VirtualService, with a route of the given name for its own pods only.
func (m *Mesh) SetSourceRoute(ctx context.Context, s Service, name string) error {
	return m.applyRule(ctx, s, "VirtualService", fmt.Sprintf(
		"{hosts: [%s], http: [{name: %s, match: [{sourceLabels: {app: %[1]s}}], route: [{destination: {host: %[1]s}}]}, {route: [{destination: {host: %[1]s}}]}]}",
		s.Name(), name))
}

// SetWildcardRule writes the DestinationRule for all of a namespace's Services, with a subset of the given name.
func (m *Mesh) SetWildcardRule(ctx context.Context, namespace, subset string) error {
	return m.apply(ctx, "DestinationRule", namespace, "all", fmt.Sprintf(
		`{host: "*.%s.svc.cluster.local", subsets: [{name: %s, labels: {version: v1}}]}`, namespace, subset))
}
