package xdstest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/xds"
)

// envoyTypes are in the order in which Envoy asks for them again after a reconnect.
var envoyTypes = []string{xds.ClusterType, xds.EndpointType, xds.ListenerType, xds.RouteType}

// A proxy is a Client's protocol state. It does no I/O: requests collect in outbox.
type proxy struct {
	variant xds.Variant
	held    Config
	watches map[string]*watch
	// warming has the endpoints that new or changed clusters wait for. Meanwhile, like Envoy, the
	// proxy postpones its request for clusters.
	warming     map[string]bool
	postponed   *Request
	skipWarming bool

	outbox []Request
}

type watch struct {
	wildcard bool
	wanted   map[string]int      // how many parents, or callers, name each resource
	children map[string][]string // of each held resource
	missing  map[string]bool     // followed from a parent, and not yet heard of
	version  string

	// These last as long as the stream.
	nonce               string
	requested, answered bool
}

func (p *proxy) watch(typeURL string) *watch {
	if p.watches[typeURL] == nil {
		p.watches[typeURL] = &watch{wanted: map[string]int{}, children: map[string][]string{}, missing: map[string]bool{}}
		p.held[typeURL] = map[string]Resource{}
	}
	return p.watches[typeURL]
}

func (p *proxy) wantsAll(typeURL string) bool {
	return p.watches[typeURL] != nil && p.watches[typeURL].wildcard
}

// open starts a stream.
func (p *proxy) open() {
	p.outbox, p.postponed = nil, nil
	for _, typeURL := range slices.SortedFunc(maps.Keys(p.watches), func(a, b string) int {
		return cmp.Or(slices.Index(envoyTypes, a)-slices.Index(envoyTypes, b), cmp.Compare(a, b))
	}) {
		w := p.watches[typeURL]
		w.nonce, w.requested, w.answered = "", false, false
		if w.wildcard || len(w.wanted) > 0 {
			p.send(Request{TypeURL: typeURL})
		}
	}
}

// send completes a request with what the variant repeats, and queues it.
func (p *proxy) send(r Request) {
	w := p.watches[r.TypeURL]
	if r.TypeURL == xds.ClusterType && len(p.warming) > 0 && r.Error == "" {
		p.postponed = &r
		return
	}
	if p.variant == xds.StateOfTheWorld || !w.requested {
		r.Names, r.Unsubscribe = slices.Collect(maps.Keys(w.wanted)), nil
		if w.wildcard && len(r.Names) > 0 {
			r.Names = append(r.Names, "*")
		}
	}
	if p.variant == xds.StateOfTheWorld {
		r.Nonce, r.Version = w.nonce, w.version
	} else if !w.requested {
		r.Versions = make(map[string]string, len(p.held[r.TypeURL]))
		for name, held := range p.held[r.TypeURL] {
			r.Versions[name] = held.Version
		}
	}
	w.requested = true
	p.outbox = append(p.outbox, r)
}

// resubscribe counts names in and out, and tells the server of the net change.
func (p *proxy) resubscribe(typeURL string, add, remove []string) (r Request, changed bool) {
	w, r := p.watch(typeURL), Request{TypeURL: typeURL}
	for _, name := range add {
		if w.wanted[name]++; w.wanted[name] == 1 {
			r.Names = append(r.Names, name)
		}
	}
	var orphans []string
	for _, name := range remove {
		if w.wanted[name]--; w.wanted[name] > 0 {
			continue
		}
		delete(w.wanted, name)
		delete(w.missing, name)
		if typeURL == xds.EndpointType {
			delete(p.warming, name)
		}
		if r.Unsubscribe = append(r.Unsubscribe, name); !w.wildcard {
			orphans = append(orphans, p.forget(typeURL, name)...)
		}
	}
	if changed = len(r.Names)+len(r.Unsubscribe) > 0; changed {
		p.send(r)
	}
	if len(orphans) > 0 {
		p.resubscribe(referredType[typeURL], nil, orphans)
	}
	return r, changed
}

func (p *proxy) forget(typeURL, name string) (children []string) {
	children = p.watches[typeURL].children[name]
	delete(p.watches[typeURL].children, name)
	delete(p.held[typeURL], name)
	return children
}

// incomplete returns something that the proxy is waiting for, if there is anything.
func (p *proxy) incomplete() error {
	for name := range p.warming {
		return fmt.Errorf("a cluster is warming, for want of the endpoints %q", name)
	}
	for typeURL, w := range p.watches {
		if !w.answered && (w.wildcard || len(w.wanted) > 0) {
			return fmt.Errorf("no response of type %s", shortType(typeURL))
		}
		for name := range w.missing {
			return fmt.Errorf("no word of %s %q", shortType(typeURL), name)
		}
	}
	return nil
}
