package dnsproxy

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// hostType is the xDS type of the table: one resource to a hostname, listing its addresses.
const hostType = "type.googleapis.com/google.protobuf.ListValue"

const (
	firstRetry = 250 * time.Millisecond
	maxRetry   = 5 * time.Second
)

// A Table holds the hostnames that the control plane wants answered locally. It keeps them while
// the control plane is away. The zero value is empty.
type Table struct {
	synced atomic.Bool

	mu    sync.RWMutex
	hosts map[string]host // by resource name: lower case, without a final dot
}

type host struct {
	version   string
	addresses []netip.Addr
}

// Synced reports whether the control plane has answered yet.
func (t *Table) Synced() bool { return t.synced.Load() }

func (t *Table) exact(name string) ([]netip.Addr, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	found := t.hosts[name].addresses
	return found, len(found) > 0
}

// wildcard returns the addresses of the longest wildcard that covers name.
func (t *Table) wildcard(name string) ([]netip.Addr, bool) {
	for {
		_, parent, ok := strings.Cut(name, ".")
		if !ok {
			return nil, false
		}
		if addresses, ok := t.exact("*." + parent); ok {
			return addresses, true
		}
		name = parent
	}
}

// Follow keeps the table equal to what the control plane has for node, until ctx ends.
func (t *Table) Follow(ctx context.Context, conn grpc.ClientConnInterface, node proxy.Node, log *slog.Logger) error {
	node.Kind = proxy.DNS
	for retry := firstRetry; ; retry = min(2*retry, maxRetry) {
		started := time.Now()
		err := t.subscribe(ctx, discoveryv3.NewAggregatedDiscoveryServiceClient(conn), node)
		if ctx.Err() != nil {
			return nil
		}
		if time.Since(started) > maxRetry {
			retry = firstRetry
		}
		log.Warn("the stream of DNS names ended", "error", err)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retry/2 + rand.N(retry/2)):
		}
	}
}

func (t *Table) subscribe(ctx context.Context, client discoveryv3.AggregatedDiscoveryServiceClient, node proxy.Node) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.DeltaAggregatedResources(ctx)
	if err != nil {
		return err
	}
	request := &discoveryv3.DeltaDiscoveryRequest{
		Node:                    node.Proto(),
		TypeUrl:                 hostType,
		ResourceNamesSubscribe:  []string{"*"},
		InitialResourceVersions: t.versions(),
	}
	for {
		_ = stream.Send(request) // Recv gives the reason for any failure
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		request = &discoveryv3.DeltaDiscoveryRequest{TypeUrl: hostType, ResponseNonce: response.GetNonce()}
		if err := t.apply(response); err != nil {
			request.ErrorDetail = status.New(codes.InvalidArgument, err.Error()).Proto()
		}
	}
}

func (t *Table) versions() map[string]string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	versions := make(map[string]string, len(t.hosts))
	for name, host := range t.hosts {
		versions[name] = host.version
	}
	return versions
}

// apply takes in every sound resource, and returns the last problem with the others.
func (t *Table) apply(response *discoveryv3.DeltaDiscoveryResponse) (problem error) {
	defer t.synced.Store(true)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hosts == nil {
		t.hosts = map[string]host{}
	}
	for _, resource := range response.GetResources() {
		if decoded, err := decodeHost(resource); err != nil {
			problem = fmt.Errorf("host %q: %w", resource.GetName(), err)
		} else {
			t.hosts[resource.GetName()] = decoded
		}
	}
	for _, name := range response.GetRemovedResources() {
		delete(t.hosts, name)
	}
	return problem
}

func decodeHost(resource *discoveryv3.Resource) (host, error) {
	var list structpb.ListValue
	if err := resource.GetResource().UnmarshalTo(&list); err != nil {
		return host{}, err
	}
	decoded := host{version: resource.GetVersion()}
	for _, value := range list.GetValues() {
		address, err := netip.ParseAddr(value.GetStringValue())
		if err != nil {
			return host{}, err
		}
		decoded.addresses = append(decoded.addresses, address.Unmap())
	}
	return decoded, nil
}
