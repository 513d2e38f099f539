package attachment

import (
	"cmp"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
)

// GatewayOf returns what the pods with a value of the Gateway API's name label serve. It is zero
// unless they belong to a Gateway that Fairway has accepted.
func GatewayOf(c *incr.Ctx, s *configstore.Store, namespace, labelValue string) gateway.Gateway {
	return models.Get(c, s, podLabel{namespace, labelValue})
}

type podLabel struct{ namespace, value string }

var models = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, label podLabel) gateway.Gateway {
	object := gatewayapi.GatewayLabelled(c, s, label.namespace, label.value)
	if object == nil || object.Spec.IsWaypoint() {
		return gateway.Gateway{}
	}
	own := gateways.Get(c, s, gatewayapi.ObjectOf(object.Ref))
	if own == nil || own.Fault != nil {
		return gateway.Gateway{}
	}
	var servers []gateway.Server
	for _, parent := range append([]*Parent{own}, ListenerSetsOf(c, s, own.Gateway)...) {
		for _, l := range parent.Listeners {
			if l.Fault == nil {
				servers = append(servers, parent.server(l))
			}
		}
	}
	return gateway.Gateway{
		Ref: object.Ref, Account: object.Spec.Account, Servers: intern.Of(servers),
		ClientCertificate: cmp.Or(ClientCertificate(c, s, object).Usable...),
	}
}, incr.Same)

var protocols = map[gatewayv1.ProtocolType]gateway.Protocol{
	gatewayv1.HTTPProtocolType:  gateway.HTTP,
	gatewayv1.HTTPSProtocolType: gateway.HTTPS,
	gatewayv1.TLSProtocolType:   gateway.TLSTerminate,
	gatewayv1.TCPProtocolType:   gateway.TCP,
}

// ServerID returns that of one of the parent's listeners.
func (p *Parent) ServerID(l Listener) gateway.ServerID {
	return gateway.ServerID{Owner: p.Ref, Name: l.Name}
}

func (p *Parent) server(l Listener) gateway.Server {
	unserved := l.Unserved()
	server := gateway.Server{
		ServerID: p.ServerID(l), Port: l.Port, Protocol: protocols[l.Protocol], Hostnames: intern.Of([]string{l.Hostname}),
		Broken: unserved != nil && !unserved.Pending(),
		TLS: gateway.TLS{
			Certificates: intern.Of(l.Keys.Usable), Mesh: l.IstioMode == gatewayapi.IstioMutual, Clients: l.Clients, ClientCAs: intern.Of(l.CAs.Usable),
		},
	}
	if l.Passthrough {
		server.Protocol = gateway.TLSPassthrough
	}
	return server
}
