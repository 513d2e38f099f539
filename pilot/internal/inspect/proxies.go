package inspect

import (
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// JoinStreams lists each proxy once. The agent beside a sidecar has a stream of its own for DNS, and a gRPC
// application may have one for each target. Such a stream can end up on another replica than its pod's first.
func JoinStreams(replicas []Replica) {
	first := map[string]*Proxy{}
	for _, r := range replicas {
		for i, p := range r.Proxies {
			if p.Kind != proxy.DNS && first[p.Name] == nil {
				first[p.Name] = &r.Proxies[i]
			}
		}
	}
	for _, r := range replicas {
		for i, p := range r.Proxies {
			main := first[p.Name]
			if main != nil && main != &r.Proxies[i] && (p.Kind == proxy.DNS || p.Kind == proxy.Proxyless && main.Kind == p.Kind) {
				main.State, main.Rejections = worse(main.State, p.State), append(main.Rejections, p.Rejections...)
				r.Proxies[i] = Proxy{}
			}
		}
	}
	for i := range replicas {
		replicas[i].Proxies = slices.DeleteFunc(replicas[i].Proxies, func(p Proxy) bool { return p.Name == "" })
	}
}

func worse(a, b State) State {
	if a == Synced || b == Rejecting {
		return b
	}
	return a
}
