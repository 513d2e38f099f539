package harness

import (
	"errors"
	"fmt"
	"testing"

	"github.com/hashicorp/consul/api"
)

// ConsulOptions changes what StartConsul starts.
type ConsulOptions struct {
	Durable bool   // the catalog survives a Restart, which costs a few seconds for each election
	Token   string // turns ACLs on, denying by default, with this as the management token
	Config  string // further settings in HCL
}

// Consul is a real Consul server, with its default limits.
type Consul struct {
	*Process
	Address string // host:port of its plaintext HTTP API
	Client  *api.Client
}

// StartConsul returns once the server leads and lists itself.
func StartConsul(t testing.TB, options ConsulOptions) *Consul {
	t.Helper()
	program, port := Program(t, "consul"), FreePort(t)
	config := fmt.Sprintf(`
		node_name = "server"
		bind_addr = "127.0.0.1"
		client_addr = "127.0.0.1"
		ports { http = %d, server = %d, serf_lan = %d, serf_wan = -1, dns = -1, grpc = -1 }
		disable_update_check = true
		disable_coordinates = true
		connect { enabled = false }
		performance { raft_multiplier = 1 }
		log_level = "warn"`, port, FreePort(t), FreePort(t))
	args := []string{"agent", "-dev"}
	if options.Durable {
		args = []string{"agent", "-server", "-bootstrap", "-data-dir", t.TempDir()}
	}
	args = append(args, "-hcl", config, "-hcl", options.Config)
	if options.Token != "" {
		const acl = `acl { enabled = true, default_policy = "deny", tokens { master = %[1]q, agent = %[1]q } }`
		args = append(args, "-hcl", fmt.Sprintf(acl, options.Token))
	}
	c := &Consul{Process: Start(t, Command{Path: program, Args: args}), Address: Loopback(port)}
	var err error
	c.Client, err = api.NewClient(&api.Config{Scheme: "http", Address: c.Address, Token: options.Token})
	Must(t, err)
	c.AwaitReady(t)
	return c
}

// AwaitReady waits until the server leads and lists itself.
func (c *Consul) AwaitReady(t testing.TB) {
	t.Helper()
	c.Await(t, "Consul to lead", func() error {
		servers, _, err := c.Client.Catalog().Service("consul", "", nil)
		if err == nil && len(servers) == 0 {
			return errors.New("it has not registered itself")
		}
		return err
	})
}
