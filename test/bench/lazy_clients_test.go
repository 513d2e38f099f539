package bench

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
	"github.com/fairway-mesh/fairway/xds"
)

// agentTypes are those of which a lazy sidecar's agent subscribes to everything.
var agentTypes = []string{
	xds.ClusterType, xds.EndpointType, xds.SecretType, xds.ListenerType, xds.RouteType, "type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig",
	"type.googleapis.com/fairway.lazy.OnDemandCluster", "type.googleapis.com/fairway.lazy.VirtualHost",
}

// simulate connects sidecars, a few at a time. The function that it returns waits until all have an endpoint.
func (t lazyTrial) simulate(count int) (await func(cluster, ip string)) {
	const atOnce = 10
	all := t.mesh.Sidecars(count, t.plaintext())
	var agents []*simulatedAgent
	for i, options := range all {
		options.Node.Metadata.Fields["FAIRWAY_METRICS"] = structpb.NewStringValue("true")
		if t.setup.lazy {
			agents = append(agents, t.simulateAgent(options.Node, options.Dial))
		} else if t.fleet = append(t.fleet, fleet.Connect(t, all[i:i+1])...); len(t.fleet)%atOnce == 0 {
			t.fleet.Await(t, nil)
		}
	}
	await = func(cluster, ip string) {
		t.fleet.Await(t, fleet.HasEndpoint(cluster, ip))
		for _, agent := range agents {
			harness.EventuallyWithin(t, 10*time.Minute, "an agent to get "+cluster, func() error { return agent.has(cluster, ip) })
		}
	}
	await(fleet.Service(0).Cluster(), fleet.Pod(0).IP())
	return await
}

// A simulatedAgent asks and acknowledges as a real one does, and keeps only the endpoints of one namespace.
type simulatedAgent struct {
	mu        sync.Mutex
	endpoints map[string][]byte
	err       error
}

func (t lazyTrial) simulateAgent(node *corev3.Node, dial []grpc.DialOption) *simulatedAgent {
	node.Metadata.Fields["FAIRWAY_LAZY"] = structpb.NewStringValue("true")
	conn, err := grpc.NewClient(t.address, append(dial, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).DeltaAggregatedResources(t.Context(), grpc.MaxCallRecvMsgSize(math.MaxInt32))
	harness.Must(t, err)
	for _, typeURL := range agentTypes {
		harness.Must(t, stream.Send(&discoveryv3.DeltaDiscoveryRequest{Node: node, TypeUrl: typeURL, ResourceNamesSubscribe: []string{"*"}}))
		node = nil
	}
	a := &simulatedAgent{endpoints: map[string][]byte{}}
	for range agentTypes {
		harness.Must(t, a.receive(stream))
	}
	go func() {
		var err error
		for err == nil {
			err = a.receive(stream)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.err = err
	}()
	return a
}

func (a *simulatedAgent) receive(stream discoveryv3.AggregatedDiscoveryService_DeltaAggregatedResourcesClient) error {
	response, err := stream.Recv()
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range response.GetResources() {
		if response.GetTypeUrl() == xds.EndpointType && strings.Contains(r.GetName(), "."+fleet.Service(0).Namespace()+".") {
			a.endpoints[r.GetName()] = r.GetResource().GetValue()
		}
	}
	return stream.Send(&discoveryv3.DeltaDiscoveryRequest{TypeUrl: response.GetTypeUrl(), ResponseNonce: response.GetNonce()})
}

func (a *simulatedAgent) has(cluster, ip string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err != nil {
		return harness.Hopeless(a.err)
	}
	if !bytes.Contains(a.endpoints[cluster], []byte(ip)) {
		return fmt.Errorf("it lacks %s", ip)
	}
	return nil
}
