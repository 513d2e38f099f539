package listener

import (
	"net/http"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
)

// Routes returns a route configuration of a sidecar or a gateway.
func Routes(name string, hosts ...*routev3.VirtualHost) *routev3.RouteConfiguration {
	return &routev3.RouteConfiguration{
		Name:                           name,
		VirtualHosts:                   hosts,
		IgnorePortInHostMatching:       true,
		ValidateClusters:               wrapperspb.Bool(false), // a missing cluster fails its own route only
		MaxDirectResponseBodySizeBytes: wrapperspb.UInt32(virtualservice.MaxDirectResponseBytes),
	}
}

// UnknownHost returns the virtual host for requests that belong to no service.
func UnknownHost(registryOnly bool) *routev3.VirtualHost {
	name, route := "allow_any", everyRequestTo(cluster.Passthrough)
	if registryOnly {
		name, route.Action = "block_all", &routev3.Route_DirectResponse{DirectResponse: &routev3.DirectResponseAction{Status: http.StatusBadGateway}}
	}
	route.Name = name
	return &routev3.VirtualHost{Name: name, Domains: []string{"*"}, Routes: []*routev3.Route{route}, IncludeRequestAttemptCount: true}
}

func everyRequest() *routev3.RouteMatch {
	return &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: "/"}}
}

func everyRequestTo(cluster string) *routev3.Route {
	action := &routev3.RouteAction{
		ClusterSpecifier: &routev3.RouteAction_Cluster{Cluster: cluster},
		// Only a gRPC call's own grpc-timeout ends it.
		Timeout: durationpb.New(0), MaxStreamDuration: &routev3.RouteAction_MaxStreamDuration{GrpcTimeoutHeaderMax: durationpb.New(0)},
	}
	return &routev3.Route{Name: "default", Match: everyRequest(), Action: &routev3.Route_Route{Route: action}}
}
