package xdstest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/xds"
)

// check returns what is wrong with a response, whatever the client makes of its content.
func (p *proxy) check(r Response) error {
	if w := p.watches[r.TypeURL]; w == nil || !w.requested {
		return fmt.Errorf("a response of type %s, which was not requested", r.TypeURL)
	}
	if r.Nonce == "" {
		return fmt.Errorf("a response of type %s with no nonce", r.TypeURL)
	}
	seen := make(map[string]bool, len(r.Resources))
	for _, name := range append(r.Names(), r.Removed...) {
		if seen[name] {
			return fmt.Errorf("a response that names %s %q twice", shortType(r.TypeURL), name)
		}
		seen[name] = true
	}
	return nil
}

func (p *proxy) reject(r Response, reason error) {
	w := p.watches[r.TypeURL]
	w.nonce, w.answered = r.Nonce, true
	p.send(Request{TypeURL: r.TypeURL, Nonce: r.Nonce, Error: reason.Error()})
	if r.TypeURL == xds.EndpointType {
		clear(p.warming) // as in Envoy, the clusters go on without endpoints
		p.sendPostponed()
	}
}

func (p *proxy) sendPostponed() {
	if postponed := p.postponed; postponed != nil && len(p.warming) == 0 {
		p.postponed = nil
		p.send(*postponed)
	}
}

func (p *proxy) accept(r Response) error {
	w, childType := p.watches[r.TypeURL], referredType[r.TypeURL]
	w.nonce, w.version, w.answered = r.Nonce, r.Version, true
	var named, released []string
	for _, name := range p.removedBy(r) {
		released = append(released, p.forget(r.TypeURL, name)...)
		p.heardOf(r.TypeURL, name)
	}
	for _, resource := range r.Resources {
		if !w.wildcard && w.wanted[resource.Name] == 0 && slices.Contains(envoyTypes, r.TypeURL) {
			continue // it crossed with an unsubscription
		}
		p.heardOf(r.TypeURL, resource.Name)
		unchanged := p.held[r.TypeURL][resource.Name].body == resource.body
		p.held[r.TypeURL][resource.Name] = resource
		if unchanged || childType == "" || p.wantsAll(childType) {
			continue
		}
		children, err := References(r.TypeURL, resource)
		if err != nil {
			return fmt.Errorf("%s %q: %w", shortType(r.TypeURL), resource.Name, err)
		}
		named, released = append(named, children...), append(released, w.children[resource.Name]...)
		w.children[resource.Name] = children
	}
	if len(named)+len(released) > 0 {
		p.follow(childType, named, released)
	}
	p.send(Request{TypeURL: r.TypeURL, Nonce: r.Nonce})
	if r.TypeURL == xds.ClusterType && len(p.warming) == 0 {
		p.postponed = nil // the ACK has replaced it
	}
	p.sendPostponed()
	return nil
}

func (p *proxy) removedBy(r Response) []string {
	if p.variant == xds.Delta || r.TypeURL != xds.ClusterType && r.TypeURL != xds.ListenerType {
		return r.Removed
	}
	omitted := maps.Clone(p.held[r.TypeURL])
	for _, resource := range r.Resources {
		delete(omitted, resource.Name)
	}
	return slices.Collect(maps.Keys(omitted))
}

func (p *proxy) heardOf(typeURL, name string) {
	delete(p.watches[typeURL].missing, name)
	if typeURL == xds.EndpointType {
		delete(p.warming, name)
	}
}

func (p *proxy) follow(typeURL string, named, released []string) {
	change, sent := p.resubscribe(typeURL, named, released)
	for _, name := range change.Names {
		p.watches[typeURL].missing[name] = true
	}
	if typeURL != xds.EndpointType || !p.wantsAll(xds.ClusterType) || p.skipWarming {
		return
	}
	for _, name := range named {
		p.warming[name] = true
	}
	if !sent && len(named) > 0 && p.variant == xds.StateOfTheWorld {
		p.send(Request{TypeURL: typeURL})
	}
}
