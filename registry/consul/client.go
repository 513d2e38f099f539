package consul

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"
)

const (
	blockFor  = 50 * time.Second // with Consul's jitter, still under a load balancer's usual idle minute
	answerFor = 30 * time.Second // how long any query may take beyond that
)

// Consul filters out what a token may not read, and does not say so. But it always lists its own
// servers, as nodes and as the service "consul".
var (
	errNoServices = errors.New(`the catalog shows no service, not even "consul": give the ACL token service:read`)
	errNoNodes    = errors.New("the catalog shows no node: give the ACL token node:read")
)

// A client makes the source's queries. They ask for consistent answers: in Consul's default mode, a
// leader that has just restarted may answer before it has replayed its log, with part of the catalog.
type client struct {
	api        *api.Client
	transport  *http.Transport
	datacenter string
	tokenFile  string
}

func newClient(options Options) (*client, error) {
	address, err := parseAddress(options.Address, options.TLS)
	if err != nil {
		return nil, err
	}
	if _, err := options.TLS.load(address.Hostname()); err != nil {
		return nil, err
	}
	c := &client{
		transport:  newTransport(address.Hostname(), options.TLS),
		datacenter: options.Datacenter,
		tokenFile:  cmp.Or(options.TokenFile, os.Getenv(api.HTTPTokenFileEnvName)),
	}
	if _, err := readToken(c.tokenFile); err != nil {
		return nil, err
	}
	// A redirect would carry the token to wherever it points.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.api, err = api.NewClient(&api.Config{
		Scheme: address.Scheme, Address: address.Host, PathPrefix: strings.TrimSuffix(address.Path, "/"),
		TokenFile: c.tokenFile, HttpClient: &http.Client{Transport: c.transport, CheckRedirect: stay},
	})
	return c, err
}

// query makes one query, which blocks while Consul is at the given index, and returns the new index.
func query[T any](ctx context.Context, c *client, after uint64, call func(*api.QueryOptions) (T, *api.QueryMeta, error)) (result T, index uint64, err error) {
	options, timeout := &api.QueryOptions{Datacenter: c.datacenter, RequireConsistent: true}, answerFor
	if after > 0 {
		options.WaitIndex, options.WaitTime, timeout = after, blockFor, blockFor+answerFor
	}
	if options.Token, err = readToken(c.tokenFile); err != nil {
		return result, 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result, meta, err := call(options.WithContext(ctx))
	if err != nil {
		return result, 0, explain(err)
	}
	return result, meta.LastIndex, nil
}

func explain(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach Consul: %w", failure.Err)
	}
	status, ok := errors.AsType[api.StatusError](err)
	if !ok {
		return fmt.Errorf("cannot read Consul's answer: %w", err)
	}
	var remedy string
	switch status.Code {
	case http.StatusForbidden:
		remedy = "; check the ACL token"
	case http.StatusTooManyRequests:
		remedy = "; raise the agent's limits"
	}
	return fmt.Errorf("the Consul agent answers %d: %.200s%s", status.Code, status.Body, remedy)
}

// services returns the set of names, in lower case: Consul finds a service by any spelling.
func (c *client) services(ctx context.Context, after uint64) (map[string]bool, uint64, error) {
	listed, index, err := query(ctx, c, after, c.api.Catalog().Services)
	if err == nil && len(listed) == 0 {
		err = errNoServices
	}
	names := make(map[string]bool, len(listed))
	for name := range listed {
		names[strings.ToLower(name)] = true
	}
	return names, index, err
}

func (c *client) nodes(ctx context.Context, after uint64) (nodeVersions, uint64, error) {
	listed, index, err := query(ctx, c, after, c.api.Catalog().Nodes)
	if err == nil && len(listed) == 0 {
		err = errNoNodes
	}
	nodes := make(nodeVersions, len(listed))
	for _, node := range listed {
		if node != nil {
			nodes.add(node)
		}
	}
	return nodes, index, err
}

func (c *client) checks(ctx context.Context, after uint64) (checkList, uint64, error) {
	listed, index, err := query(ctx, c, after, func(options *api.QueryOptions) (api.HealthChecks, *api.QueryMeta, error) {
		return c.api.Health().State(api.HealthAny, options)
	})
	return newCheckList(listed), index, err
}

func (c *client) instances(ctx context.Context, name string) ([]*api.ServiceEntry, error) {
	entries, _, err := query(ctx, c, 0, func(options *api.QueryOptions) ([]*api.ServiceEntry, *api.QueryMeta, error) {
		return c.api.Health().Service(name, "", false, options)
	})
	for _, entry := range entries {
		if entry == nil || entry.Node == nil || entry.Service == nil || slices.Contains(entry.Checks, nil) {
			return nil, fmt.Errorf("cannot read Consul's answer: an instance of %s is incomplete", name)
		}
	}
	return entries, err
}

// readable tells a service that has gone from a token that has lost its rights.
func (c *client) readable(ctx context.Context) error {
	_, _, err := c.services(ctx, 0)
	if err == nil {
		_, _, err = c.nodes(ctx, 0)
	}
	return err
}
