// Package consul is the registry source for Consul's catalog.
//
// One blocking query per service would pass Consul's limit of 200 connections from a client. So the
// source holds three, on the lists of services, nodes and checks, and these only say which services
// to read again. All that it delivers comes from those reads, each of which shows a service's
// instances and their health at one instant.
package consul

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert"
)

const (
	// Name is the name of the source.
	Name = "consul"
	// Kind is the kind of its records.
	Kind = "ConsulService"
	// DefaultSuffix ends the hostnames, as it does in Consul's own DNS.
	DefaultSuffix = "service.consul"
)

// Options configure the source. Address and Namespace are required.
type Options struct {
	// Address is an agent's HTTP API: a URL, or host:port, which means HTTPS if any of TLS is set.
	Address    string
	Datacenter string // the agent's own by default
	Suffix     string // DefaultSuffix by default
	Namespace  string // the mesh namespace that the services count as part of

	// TokenFile holds the ACL token, and may be replaced at any time. Without it, the token is
	// that of the variables CONSUL_HTTP_TOKEN_FILE or CONSUL_HTTP_TOKEN.
	TokenFile string
	TLS       TLS
}

// TLS names PEM files, which are read again for each connection.
type TLS struct {
	CAFile            string // the system's roots by default
	CertFile, KeyFile string // for an agent that verifies its clients
	ServerName        string // the name in the agent's certificate, if it is not that of Address
}

type source struct{ options Options }

// New returns the source. It checks the options and their files, and does not connect until it is run.
func New(options Options) (registry.Source, error) {
	options.Suffix = convert.Hostname(strings.TrimPrefix(cmp.Or(options.Suffix, DefaultSuffix), "."))
	if len(validation.IsDNS1123Subdomain(options.Suffix)) > 0 {
		return nil, fmt.Errorf("the suffix %q is not a DNS name such as %s", options.Suffix, DefaultSuffix)
	}
	if options.Namespace == "" {
		return nil, errors.New("a Consul source needs a Namespace for its services")
	}
	if _, err := newClient(options); err != nil {
		return nil, err
	}
	return source{options}, nil
}

// Name implements [registry.Source].
func (source) Name() string { return Name }

// Run implements [registry.Source].
func (s source) Run(ctx context.Context, sink registry.Sink) error {
	c, err := newClient(s.options)
	if err != nil {
		return err
	}
	defer c.transport.CloseIdleConnections()
	f := newFollower(c, s.options, sink)
	var watches sync.WaitGroup
	watches.Go(func() { watch(ctx, c.services, f.serviceLists) })
	watches.Go(func() { watch(ctx, c.nodes, f.nodeLists) })
	watches.Go(func() { watch(ctx, c.checks, f.checkLists) })
	f.run(ctx)
	watches.Wait()
	return nil
}
