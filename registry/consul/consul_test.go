package consul_test

import (
	"bytes"
	"errors"
	"io"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hashicorp/consul/api"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/consul"
	"github.com/fairway-mesh/fairway/registry/sourcetest"
)

func TestRegistrationBecomesAService(t *testing.T) {
	t.Parallel()
	c := harness.StartConsul(t, harness.ConsulOptions{})
	register(t, c, "a", "192.0.2.1", api.AgentService{Service: "Web", Port: 80, Tags: []string{"primary"}, Meta: map[string]string{"protocol": "http"}})
	register(t, c, "b", "192.0.2.2", api.AgentService{Service: "web", Port: 80, Address: "192.0.2.20", Weights: api.AgentWeights{Passing: 3, Warning: 1}})
	register(t, c, "b", "192.0.2.2", api.AgentService{Service: "a b/../c", Port: 80})

	state := start(t, consul.Options{Address: c.Address, Suffix: ".DC1.example."}).AwaitSynced(t)
	ref, got := state.Service("web")
	if want := "ConsulService istio-system/web (consul)"; ref.String() != want {
		t.Errorf("ref = %s, want %s", ref, want)
	}
	want := &registry.Service{
		Class: registry.ClassOther, Hostnames: []string{"web.dc1.example"}, External: true, ExportTo: registry.ExportTo{"*"},
		Allocated: []registry.Allocation{
			{Hostname: "web.dc1.example", Address: netip.MustParseAddr("246.175.85.221")},
			{Hostname: "web.dc1.example", Address: netip.MustParseAddr("fd66:6169:7277:8b70:5ba3:4bed:2087:d521")},
		},
		Ports: []registry.Port{{Name: "http-80", Number: 80, Protocol: registry.ProtocolHTTP}},
		Endpoints: []registry.Endpoint{
			{Address: "192.0.2.1", Weight: 1, Labels: registry.Labels{"primary": "true", "protocol": "http"}},
			{Address: "192.0.2.20", Weight: 3},
		},
	}
	if diff := cmp.Diff(*want, *got, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Errorf("service (-want +got):\n%s", diff)
	}
	ref.Name = "a b/../c"
	if record := state.Records[ref]; record.Value != nil || len(record.Problems) != 1 {
		t.Errorf("a service whose name is no hostname gives %+v, want one problem", record)
	}
}

// None of these changes shows in the list of services.
func TestChangesOfNodesAndInstances(t *testing.T) {
	t.Parallel()
	c := harness.StartConsul(t, harness.ConsulOptions{})
	db := api.AgentService{Service: "db", Port: 5432}
	register(t, c, "a", "192.0.2.1", db)
	r := start(t, consul.Options{Address: c.Address})
	r.Await(t, "the service", has("db", "192.0.2.1"))

	register(t, c, "b", "192.0.2.2", db)
	r.Await(t, "an instance without checks", has("db", "192.0.2.1", "192.0.2.2"))

	_, err := c.Client.Catalog().Register(&api.CatalogRegistration{Node: "b", Address: "192.0.2.3"}, nil)
	harness.Must(t, err)
	r.Await(t, "a node's new address", has("db", "192.0.2.1", "192.0.2.3"))

	transact(t, c, setCheck("a", "", api.HealthCritical))
	r.Await(t, "a node's check to fail", has("db", "!192.0.2.1", "192.0.2.3"))

	_, err = c.Client.Catalog().Deregister(&api.CatalogDeregistration{Node: "a"}, nil)
	harness.Must(t, err)
	r.Await(t, "a node to leave", has("db", "192.0.2.3"))

	harness.Must(t, c.Client.Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "db", Port: 5432}))
	r.Await(t, "an agent's instance", has("db", "127.0.0.1", "192.0.2.3"))
	harness.Must(t, c.Client.Agent().EnableServiceMaintenance("db", "upgrade"))
	r.Await(t, "maintenance", has("db", "!127.0.0.1", "192.0.2.3"))
	harness.Must(t, c.Client.Agent().DisableServiceMaintenance("db"))
	r.Await(t, "the end of maintenance", has("db", "127.0.0.1", "192.0.2.3"))
}

func TestRestoredSnapshotIsFollowed(t *testing.T) {
	t.Parallel()
	c := harness.StartConsul(t, harness.ConsulOptions{Durable: true})
	register(t, c, "a", "192.0.2.1", api.AgentService{Service: "old", Port: 80})
	stream, _, err := c.Client.Snapshot().Save(nil)
	harness.Must(t, err)
	defer stream.Close()
	snapshot, err := io.ReadAll(stream)
	harness.Must(t, err)
	register(t, c, "a", "192.0.2.2", api.AgentService{Service: "new", Port: 80})
	r := start(t, consul.Options{Address: c.Address})
	r.Await(t, "the later state", has("old", "192.0.2.2"))

	harness.Must(t, c.Client.Snapshot().Restore(nil, bytes.NewReader(snapshot)))
	// A query made just after the restore blocks on an index from before it, until the next write.
	register(t, c, "b", "192.0.2.3", api.AgentService{Service: "unrelated", Port: 80})
	r.Await(t, "the earlier state", func(s sourcetest.State) error { return errors.Join(has("old", "192.0.2.1")(s), lacks("new")(s)) })
}

func TestUnknownDatacenterIsReported(t *testing.T) {
	t.Parallel()
	c := harness.StartConsul(t, harness.ConsulOptions{})
	start(t, consul.Options{Address: c.Address, Datacenter: "dc2"}).Await(t, "the error", degradedBy("No path to datacenter"))
}

func TestBadOptionsAreRefused(t *testing.T) {
	const address = "127.0.0.1:1"
	blank, text := harness.WriteFile(t, "blank", "\n"), harness.WriteFile(t, "text", "SecretID: 1234\n")
	for want, options := range map[string]consul.Options{
		"the address must be like":    {Address: "unix:///run/consul.sock"},
		"cannot hold credentials":     {Address: "http://" + address + "?token=1"},
		"leave the TLS settings":      {Address: "http://" + address, TLS: consul.TLS{ServerName: "consul"}},
		"is not a DNS name":           {Address: address, Suffix: "*.consul"},
		"reading the ACL token":       {Address: address, TokenFile: blank + ".missing"},
		"blank must hold the ACL":     {Address: address, TokenFile: blank},
		"text must hold the ACL":      {Address: address, TokenFile: text},
		"holds no PEM certificate":    {Address: address, TLS: consul.TLS{CAFile: text}},
		"give both files":             {Address: address, TLS: consul.TLS{CertFile: text}},
		"reading the client certific": {Address: address, TLS: consul.TLS{CertFile: text, KeyFile: text}},
	} {
		options.Namespace = "istio-system"
		if _, err := consul.New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%+v) = %v, want an error with %q", options, err, want)
		}
	}
}
