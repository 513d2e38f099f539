package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/xds"
)

// A Table is one of those that sum up a proxy's config.
type Table struct {
	Name string
	Type string // of the resources that hold it in full

	rowsOf   string // the type URL of those that it goes through
	headings []string
	rows     func(config served.Config, resource string) [][]string
}

// Tables are in the order that a request passes through them.
var Tables = []Table{
	{"listeners", "Listener", xds.ListenerType, []string{"LISTENER", "MATCH", "DESTINATION"}, listenerRows},
	{"routes", "RouteConfiguration", xds.RouteType, []string{"ROUTES", "VIRTUAL HOST", "MATCH", "DESTINATION"}, routeRows},
	{"clusters", "Cluster", xds.ClusterType, []string{"CLUSTER", "DISCOVERY", "READY", "TRANSPORT"}, clusterRows},
	{"endpoints", "ClusterLoadAssignment", xds.ClusterType, []string{"ENDPOINT", "HEALTH", "TRANSPORT", "LOCALITY", "CLUSTER"}, endpointRows},
}

// Config prints some tables of what proxies are sent, with only the rows that contain some text.
// With all the tables, it also lists the resources that none of them has.
func Config(configs []inspect.ProxyConfig, tables []Table, containing string) string {
	p := newPage()
	for _, config := range configs {
		if config.Kind == proxy.DNS && len(tables) < len(Tables) {
			continue // it has a name table, and nothing else
		}
		p.section(config.Proxy + " (" + string(config.Kind) + ")")
		if config.Loaded != nil {
			p.item("Envoy has loaded " + loaded(config.Loaded) + " of services. --all includes the rest, and --sidecar prints these as a Sidecar.")
		}
		sent, others := config.Served()
		for _, table := range tables {
			var rows [][]string
			for _, name := range sent.Names(table.rowsOf) {
				rows = append(rows, table.rows(sent, name)...)
			}
			p.tableOf(table.headings, rows, containing)
		}
		if len(tables) == len(Tables) {
			var rows [][]string
			for _, r := range others {
				rows = append(rows, []string{r.Type, r.Name})
			}
			p.tableOf([]string{"TYPE", "NAME"}, rows, containing)
		}
	}
	return p.String()
}

func (p *page) tableOf(headings []string, rows [][]string, containing string) {
	rows = slices.DeleteFunc(rows, func(row []string) bool { return !strings.Contains(strings.Join(row, "\t"), containing) })
	if len(rows) == 0 {
		return
	}
	p.row()
	p.row(slices.Clone(headings)...)
	for _, row := range rows {
		p.row(row...)
	}
}

func listenerRows(config served.Config, name string) (rows [][]string) {
	for _, chain := range config.Chains(name) {
		destination := shares(chain.Shares)
		if chain.Routes != "" {
			destination = "routes " + chain.Routes
		} else if inline := chain.InlineRoutes(); len(inline) > 0 {
			destination = "HTTP to " + action(inline[len(inline)-1])
		}
		rows = append(rows, []string{name, chain.Match(), cmp.Or(destination, "closed")})
	}
	return rows
}

func routeRows(config served.Config, name string) (rows [][]string) {
	hosts := config.VirtualHosts(name)
	slices.SortFunc(hosts, func(a, b served.VirtualHost) int { return strings.Compare(a.Name, b.Name) })
	for _, host := range hosts {
		for _, route := range host.Routes {
			rows = append(rows, []string{name, host.Name, route.Condition(), action(route)})
		}
	}
	return rows
}

func action(route served.Route) string {
	return strings.Join(append([]string{cmp.Or(route.Answer(), shares(route.Shares()))}, route.Effects()...), "; ")
}

func shares(all []served.Share) string {
	if len(all) == 1 {
		return all[0].Cluster
	}
	var parts []string
	for _, share := range all {
		parts = append(parts, served.Percent(share.Percent)+" "+share.Cluster)
	}
	return strings.Join(parts, ", ")
}

func clusterRows(config served.Config, name string) [][]string {
	cluster := config.Cluster(name)
	ready := fmt.Sprintf("%d/%d", cluster.Ready(), len(cluster.Endpoints))
	if cluster.Discovery == served.OriginalDestination {
		ready = "-"
	}
	var transports []string
	for _, transport := range cluster.Transports() {
		transports = append(transports, string(transport))
	}
	return [][]string{{name, string(cluster.Discovery), ready, strings.Join(transports, " or ")}}
}

func endpointRows(config served.Config, name string) (rows [][]string) {
	for _, e := range config.Cluster(name).Endpoints {
		health := "not ready"
		if e.Ready {
			health = "ready"
		}
		if e.Priority > 0 {
			health += fmt.Sprint(", priority ", e.Priority)
		}
		rows = append(rows, []string{e.Address, health, string(e.Transport), cmp.Or(e.Locality, "-"), name})
	}
	return rows
}
