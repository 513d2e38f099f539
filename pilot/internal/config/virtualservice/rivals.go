package virtualservice

import (
	"slices"
	"strconv"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
)

// rivals returns the VirtualServices that may route a server name on the server, or with "" its TCP,
// the oldest first. The caller must not modify the list.
func (b serverBinding) rivals(sni string) []*Object {
	if sni == "" {
		return tcpRivals.Get(b.Ctx, b.Store, gatewayServer{b.gateway, b.server})
	}
	return byKeys(b.Ctx, b.Store, sniKey(b.gateway, b.server.Port, sni), sniKey(b.gateway, 0, sni))
}

type gatewayServer struct {
	gateway string
	server  gateway.Server
}

var tcpRivals = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, of gatewayServer) []*Object {
	var keys []configstore.Key
	for scope := range of.server.Scopes.All() {
		keys = append(keys, ServerHost{of.gateway, TrafficOf(of.server), scope}.keys()...)
	}
	return byKeys(c, s, keys...)
}, slices.Equal)

// byKeys returns the VirtualServices that have any of the keys, the oldest first.
func byKeys(c *incr.Ctx, s *configstore.Store, keys ...configstore.Key) (found []*Object) {
	for _, key := range keys {
		found = append(found, configstore.ByKey[Spec](c, s, key)...)
	}
	slices.SortFunc(found, (*Object).CompareAge)
	return slices.Compact(found)
}

// sniKey files the VirtualServices that route a server name on one port of a gateway, or with 0 on any.
func sniKey(gateway string, port uint16, sni string) configstore.Key {
	return configstore.Key{Index: "sni", Namespace: gateway, Name: sni + ":" + strconv.Itoa(int(port))}
}

func sniKeys(rule *Object) (keys []configstore.Key) {
	for _, name := range rule.Spec.GetGateways() {
		if name == Mesh {
			continue
		}
		for _, tls := range rule.Spec.GetTls() {
			for _, m := range tls.GetMatch() {
				for _, sni := range m.GetSniHosts() {
					keys = append(keys, sniKey(name, uint16(m.GetPort()), sni))
				}
			}
		}
	}
	return keys
}
