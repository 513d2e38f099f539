package gateway

import (
	"fmt"
	"strings"
	"unique"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/attachment"
	"github.com/fairway-mesh/fairway/pilot/internal/config/istiogateway"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
)

// A layout is a site's servers, sorted into Envoy's listeners and route tables.
type layout struct {
	ports  pmap.Map[port] // by listener name
	names  pmap.Map[bool] // of the route tables
	tables map[string]pmap.Map[tableServer]
}

// A port is one listener. Its servers can share it, and the best is first.
type port struct {
	socket  listener.Socket
	servers intern.List[gateway.Bound]
}

// A tableServer is a server as a route table has it.
type tableServer = unique.Handle[routedServer]

// A routedServer is a server without its TLS settings, which routes do not depend on.
type routedServer struct {
	gateway.Server
	// misdirected marks one of another table, whose requests have come on the wrong connection.
	misdirected bool
}

func (g *Generator) serversOf(c *incr.Ctx, s site) (servers []gateway.Bound) {
	if s.gatewayLabel == "" {
		return istiogateway.Servers(c, g.Store, s.selection)
	}
	for server := range attachment.GatewayOf(c, g.Store, s.view.Namespace, s.gatewayLabel).Servers.All() {
		servers = append(servers, gateway.Bound{Server: server, TargetPort: server.Port})
	}
	return servers
}

func (g *Generator) buildLayout(c *incr.Ctx, s site) *layout {
	bySocket := map[listener.Socket][]gateway.Bound{}
	for _, server := range g.serversOf(c, s) {
		socket := listener.Wildcard(s.view.Client.Families, server.TargetPort)
		if server.Bind.IsValid() {
			socket.Address, socket.Both = server.Bind, false
		}
		socket.Bound = true
		bySocket[socket] = append(bySocket[socket], server)
	}
	l := &layout{tables: map[string]pmap.Map[tableServer]{}}
	for socket, servers := range bySocket {
		l.ports = l.ports.With(socket.Name(), port{socket, intern.Of(servers)})
		var under map[string][]*gateway.Bound
		for _, server := range servers {
			if !server.Protocol.IsHTTP() {
				continue
			}
			name := tableName(server)
			l.add(name, routedServer{Server: server.Server})
			if server.Protocol == gateway.HTTPS && server.API == gateway.GatewayAPI {
				if under == nil {
					under = byWildcard(servers)
				}
				l.addMisdirected(name, server, under)
			}
		}
	}
	return l
}

func (l *layout) add(table string, server routedServer) {
	server.TLS = gateway.TLS{}
	l.names = l.names.With(table, true)
	l.tables[table] = l.tables[table].With(server.String(), unique.Make(server))
}

// manyServers on one port are not all listed in each other's tables.
const manyServers = 64

// byWildcard lists a port's servers under each wildcard that covers their hostname.
// All of them are under [gateway.AnyHost].
func byWildcard(servers []gateway.Bound) map[string][]*gateway.Bound {
	under := map[string][]*gateway.Bound{}
	for i := range servers {
		for _, wildcard := range hostmatch.Wildcards(servers[i].Hostnames.Slice()[0]) {
			under[wildcard] = append(under[wildcard], &servers[i])
		}
	}
	return under
}

// addMisdirected gives a table the hostnames that belong to the other servers of its port.
func (l *layout) addMisdirected(table string, own gateway.Bound, under map[string][]*gateway.Bound) {
	hostname, others := own.Hostnames.Slice()[0], under[gateway.AnyHost]
	if len(others) > manyServers && hostname != gateway.AnyHost {
		// Every host but its own is then taken for another's, even one that no server has.
		anyOther := gateway.Server{Hostnames: intern.Of([]string{gateway.AnyHost})}
		l.add(table, routedServer{anyOther, true})
		others = under[hostname]
	}
	for _, other := range others {
		if other.ServerID != own.ServerID {
			l.add(table, routedServer{other.Server, true})
		}
	}
}

// tableName returns the name of a server's route table, which is Istio's where Istio has one.
func tableName(server gateway.Bound) string {
	var name string
	switch owner := server.Owner; {
	case server.Protocol == gateway.HTTP:
		name = fmt.Sprintf("http.%d", server.TargetPort)
	case server.API == gateway.Istio:
		name = fmt.Sprintf("https.%d.%s.%s.%s", server.Port, server.Name, owner.Name, owner.Namespace)
	default:
		kind, _, _ := strings.Cut(owner.Kind, ".")
		name = fmt.Sprintf("https.%d.%s/%s/%s/%s", server.Port, kind, owner.Namespace, owner.Name, server.Name)
	}
	if server.Bind.IsValid() {
		name += "@" + server.Bind.String()
	}
	return name
}
