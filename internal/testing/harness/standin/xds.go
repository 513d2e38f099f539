package standin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/ambientapi/securitypb"
	"github.com/fairway-mesh/fairway/internal/ambientapi/workloadpb"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
)

// XDSOptions say how a ztunnel reaches the control plane, and who it is.
type XDSOptions struct {
	Address         string
	TLS             credentials.TransportCredentials
	Token           string
	Namespace, Node string
}

// ConnectXDS subscribes as ztunnel does. A resource that ztunnel would reject, or would misread
// without a word, fails the test.
func ConnectXDS(t testing.TB, options XDSOptions) *xdstest.Client {
	authenticate := func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+options.Token, "clusterid", "Kubernetes")
		return open(ctx, desc, conn, method, opts...)
	}
	return xdstest.Connect(t, xdstest.Options{
		Address: options.Address,
		Dial:    []grpc.DialOption{grpc.WithTransportCredentials(options.TLS), grpc.WithStreamInterceptor(authenticate)},
		Node: &corev3.Node{
			Id: fmt.Sprintf("ztunnel~1.1.1.1~ztunnel-stand-in.%[1]s~%[1]s.svc.cluster.local", options.Namespace),
			Metadata: &structpb.Struct{Fields: map[string]*structpb.Value{
				"NAME": structpb.NewStringValue("ztunnel-stand-in"), "NAMESPACE": structpb.NewStringValue(options.Namespace),
				"INSTANCE_IPS": structpb.NewStringValue("1.1.1.1"), "NODE_NAME": structpb.NewStringValue(options.Node),
			}},
		},
		Subscribe: map[string][]string{ambientapi.AddressType: nil, ambientapi.AuthorizationType: nil},
		Inspect: func(response xdstest.Response, _ xdstest.Config) error {
			for _, resource := range response.Resources {
				if err := vetResource(response.TypeURL, resource); err != nil {
					t.Errorf("the control plane sent a bad %s: %v", resource.Name, err)
					return err
				}
			}
			return nil
		},
	})
}

func vetResource(typeURL string, resource xdstest.Resource) error {
	if typeURL == ambientapi.AuthorizationType {
		var policy securitypb.Authorization
		return errors.Join(proto.Unmarshal([]byte(resource.Body()), &policy), vetName(resource, policy.GetNamespace()+"/"+policy.GetName()))
	}
	var address workloadpb.Address
	if err := proto.Unmarshal([]byte(resource.Body()), &address); err != nil {
		return err
	}
	if service := address.GetService(); service != nil {
		var ips [][]byte
		for _, vip := range service.GetAddresses() {
			ips = append(ips, vip.GetAddress())
		}
		return errors.Join(vetName(resource, service.GetNamespace()+"/"+service.GetHostname()), vetIPs(ips))
	}
	workload := address.GetWorkload()
	if workload.GetTunnelProtocol() > workloadpb.TunnelProtocol_HBONE {
		return fmt.Errorf("its tunnel protocol is %v", workload.GetTunnelProtocol())
	}
	return errors.Join(vetName(resource, workload.GetUid()), vetIPs(workload.GetAddresses()))
}

// vetName matters because ztunnel files a resource by its content, and is told of its removal by name.
func vetName(resource xdstest.Resource, key string) error {
	if resource.Name != key {
		return fmt.Errorf("its key is %q", key)
	}
	return nil
}

func vetIPs(ips [][]byte) error {
	bad := func(ip []byte) bool {
		return len(ip) != net.IPv4len && (len(ip) != net.IPv6len || net.IP(ip).To4() != nil)
	}
	if slices.ContainsFunc(ips, bad) {
		return fmt.Errorf("an address in %x is neither IPv4 in 4 bytes nor IPv6 in 16", ips)
	}
	return nil
}
