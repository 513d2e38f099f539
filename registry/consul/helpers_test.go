package consul_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/consul"
	"github.com/fairway-mesh/fairway/registry/sourcetest"
)

func newSource(t *testing.T, options consul.Options) registry.Source {
	t.Helper()
	options.Namespace = "istio-system"
	source, err := consul.New(options)
	harness.Must(t, err)
	return source
}

func start(t *testing.T, options consul.Options) *sourcetest.Recorder {
	t.Helper()
	return sourcetest.Start(t, newSource(t, options))
}

// register puts an instance without checks on a node that has no agent.
func register(t *testing.T, c *harness.Consul, node, address string, service api.AgentService) {
	t.Helper()
	_, err := c.Client.Catalog().Register(&api.CatalogRegistration{Node: node, Address: address, Service: &service}, nil)
	harness.Must(t, err)
}

// An operation is part of a transaction. Older agents refuse fields that the client's own types send.
type operation = json.RawMessage

func setNode(name, address string) operation {
	return fmt.Appendf(nil, `{"Node": {"Verb": "set", "Node": {"Node": %q, "Address": %q}}}`, name, address)
}

func setService(node, name string, port uint16) operation {
	return fmt.Appendf(nil, `{"Service": {"Verb": "set", "Node": %q, "Service": {"ID": %q, "Service": %[2]q, "Port": %d}}}`, node, name, port)
}

func deleteService(node, name string) operation {
	return fmt.Appendf(nil, `{"Service": {"Verb": "delete", "Node": %q, "Service": {"ID": %q, "Service": %[2]q}}}`, node, name)
}

// setCheck sets the check of a service or, for "", of the node.
func setCheck(node, service, status string) operation {
	return fmt.Appendf(nil, `{"Check": {"Verb": "set", "Check": {"Node": %q, "CheckID": "check:%s", "ServiceID": %[2]q, "Status": %q}}}`, node, service, status)
}

func transact(t *testing.T, c *harness.Consul, operations ...operation) {
	t.Helper()
	_, err := c.Client.Raw().Write("/v1/txn", operations, nil, nil)
	harness.Must(t, err)
}

// has checks a service's endpoints, each written as its address, with "!" before an unhealthy one.
func has(name string, want ...string) func(sourcetest.State) error {
	return func(s sourcetest.State) error {
		_, service := s.Service(name)
		if service == nil {
			return fmt.Errorf("there is no service %s", name)
		}
		var got []string
		for _, endpoint := range service.Endpoints {
			if endpoint.Health != registry.Healthy {
				endpoint.Address = "!" + endpoint.Address
			}
			got = append(got, endpoint.Address)
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("%s has %v, want %v", name, got, want)
		}
		return nil
	}
}

func lacks(name string) func(sourcetest.State) error {
	return func(s sourcetest.State) error {
		if ref, service := s.Service(name); service != nil {
			return fmt.Errorf("%s is still there", ref)
		}
		return nil
	}
}

func degradedBy(cause string) func(sourcetest.State) error {
	return func(s sourcetest.State) error {
		if s.Health == nil || !strings.Contains(s.Health.Error(), cause) {
			return fmt.Errorf("the source's health does not mention %q", cause)
		}
		return nil
	}
}

func healthy(s sourcetest.State) error { return s.Health }
