package virtualservice

import (
	"slices"
	"strconv"

	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
)

// Traffic is what a server routes. Servers with equal hosts and Traffic have the same VirtualServices.
type Traffic struct {
	port     uint16 // of a server that routes connections; zero for one that routes requests
	redirect bool
}

// TrafficOf returns a server's.
func TrafficOf(server gateway.Server) Traffic {
	if server.Protocol.IsHTTP() {
		return Traffic{redirect: server.RedirectToHTTPS}
	}
	return Traffic{port: server.Port}
}

// A ruleClass is a part of the index, for the VirtualServices that have a certain kind of rule.
type ruleClass string

const (
	withHTTP    ruleClass = "with HTTP"
	withoutHTTP ruleClass = "without HTTP"
	onAnyPort   ruleClass = "any port" // TLS or TCP
)

func onPort(port uint16) ruleClass { return ruleClass("port " + strconv.Itoa(int(port))) }

// classes returns those of the VirtualServices that can matter to the traffic.
func (t Traffic) classes() []ruleClass {
	switch {
	case t.port != 0:
		return []ruleClass{onPort(t.port), onAnyPort}
	case t.redirect: // even a host without HTTP rules gets a virtual host, which redirects
		return []ruleClass{withHTTP, withoutHTTP}
	}
	return []ruleClass{withHTTP}
}

func classesOf(spec Spec) []ruleClass {
	if len(spec.GetHttp()) > 0 {
		return append(portClasses(spec), withHTTP)
	}
	return append(portClasses(spec), withoutHTTP)
}

// A VirtualService with more than manyPorts is filed as for any, since each repeats the keys of all its hosts.
const manyPorts = 8

// portClasses returns those of the TLS and TCP rules.
func portClasses(spec Spec) (classes []ruleClass) {
	var ports []uint32
	for _, rule := range spec.GetTls() {
		for _, m := range rule.GetMatch() {
			ports = append(ports, m.GetPort())
		}
	}
	for _, rule := range spec.GetTcp() {
		for _, m := range orEverything(rule.GetMatch()) {
			ports = append(ports, m.GetPort())
		}
	}
	slices.Sort(ports)
	ports = slices.Compact(ports)
	if len(ports) > manyPorts || slices.Contains(ports, 0) {
		return []ruleClass{onAnyPort}
	}
	for _, port := range ports {
		classes = append(classes, onPort(uint16(port)))
	}
	return classes
}
