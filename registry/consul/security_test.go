package consul_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/registry/consul"
)

const (
	readServices = `service_prefix "" { policy = "read" }`
	readNodes    = `node_prefix "" { policy = "read" }`
)

func newToken(t *testing.T, c *harness.Consul, name, rules string) string {
	t.Helper()
	harness.Eventually(t, "Consul's ACL system", func() error {
		_, _, err := c.Client.ACL().PolicyCreate(&api.ACLPolicy{Name: name, Rules: rules}, nil)
		return err
	})
	token, _, err := c.Client.ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLLink{{Name: name}}}, nil)
	harness.Must(t, err)
	return token.SecretID
}

func TestACLToken(t *testing.T) {
	t.Parallel()
	c := harness.StartConsul(t, harness.ConsulOptions{Token: "management"})
	register(t, c, "a", "192.0.2.1", api.AgentService{Service: "kept", Port: 80})
	anonymous := start(t, consul.Options{Address: c.Address}).Await(t, "the lack of a token to show", degradedBy("give the ACL token"))
	if anonymous.Synced {
		t.Error("a catalog that may not be read was taken for an empty one")
	}

	file := harness.WriteFile(t, "token", newToken(t, c, "first", readServices+"\n"+readNodes)+"\r\n")
	r := start(t, consul.Options{Address: c.Address, TokenFile: file})
	r.AwaitSynced(t)
	r.Always(has("kept", "192.0.2.1"))
	// A new node and service end the blocking queries, which have the earlier token.
	replace := func(token, service string) {
		harness.Must(t, os.Rename(harness.WriteFile(t, "token", token), file))
		register(t, c, service, "192.0.2.2", api.AgentService{Service: service, Port: 80})
	}
	replace(newToken(t, c, "no-nodes", readServices), "second")
	r.Await(t, "a token that lacks a right", degradedBy("node:read"))
	replace("unknown", "third")
	r.Await(t, "an unknown token", degradedBy("403"))
	replace(newToken(t, c, "renewed", readServices+"\n"+readNodes), "fourth")
	r.Await(t, "the renewed token", has("fourth", "192.0.2.2"))
	r.Await(t, "recovery", healthy)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, args := range [][]string{{"tls", "ca", "create"}, {"tls", "cert", "create", "-server"}, {"tls", "cert", "create", "-client"}} {
		_, err := harness.Command{Path: harness.Program(t, "consul"), Args: args, Dir: dir}.Output(t.Context())
		harness.Must(t, err)
	}
	pem := func(name string) string { return filepath.Join(dir, name+".pem") }
	port, ca := harness.FreePort(t), pem("consul-agent-ca")
	harness.StartConsul(t, harness.ConsulOptions{Config: fmt.Sprintf(`
		ports { https = %d }
		verify_incoming_https = true
		ca_file = %q
		cert_file = %q
		key_file = %q`, port, ca, pem("dc1-server-consul-0"), pem("dc1-server-consul-0-key"))})

	with := func(secure consul.TLS) consul.Options {
		return consul.Options{Address: harness.Loopback(port), TLS: secure}
	}
	cert, key := pem("dc1-client-consul-0"), pem("dc1-client-consul-0-key")
	start(t, with(consul.TLS{CAFile: ca, CertFile: cert, KeyFile: key, ServerName: "server.dc1.consul"})).Await(t, "the catalog", has("consul", "127.0.0.1"))
	for cause, secure := range map[string]consul.TLS{
		"failed to verify certificate": {CertFile: cert, KeyFile: key},
		"not server.dc2.consul":        {CAFile: ca, CertFile: cert, KeyFile: key, ServerName: "server.dc2.consul"},
		"cannot reach Consul":          {CAFile: ca},
	} {
		if state := start(t, with(secure)).Await(t, "the refusal", degradedBy(cause)); state.Synced {
			t.Errorf("%s: Synced was called", cause)
		}
	}
}
