package consul_test

import (
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/consul"
	"github.com/fairway-mesh/fairway/registry/sourcetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	c := harness.StartConsul(t, harness.ConsulOptions{})
	relay := harness.StartRelay(t, c.Address)
	removal := func(t *testing.T, name string) (operations []operation) {
		entries, _, err := c.Client.Health().Service(name, "", false, nil)
		harness.Must(t, err)
		for _, entry := range entries {
			operations = append(operations, deleteService(entry.Node.Node, name))
		}
		return operations
	}
	sourcetest.Run(t, sourcetest.Backend{
		NewSource: func(t *testing.T) registry.Source { return newSource(t, consul.Options{Address: relay.Address}) },
		Put: func(t *testing.T, s sourcetest.Service) {
			operations := removal(t, s.Name)
			for _, instance := range s.Instances {
				node, status := "node-"+instance.Address, api.HealthCritical
				if instance.Healthy {
					status = api.HealthPassing
				}
				operations = append(operations, setNode(node, instance.Address), setService(node, s.Name, s.Port), setCheck(node, s.Name, status))
			}
			transact(t, c, operations...)
		},
		Delete: func(t *testing.T, name string) { transact(t, c, removal(t, name)...) },
		Interrupt: func(*testing.T) func() {
			relay.Cut()
			return relay.Restore
		},
	})
}
