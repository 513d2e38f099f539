package inspect

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// A Replica is one process of a control plane.
type Replica struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Ready   bool   `json:"ready"`
	Leader  string `json:"leader,omitempty"` // as this replica sees it
	// Faults are those of the replica itself, such as a mesh config that no longer parses.
	Faults  []string            `json:"faults,omitempty"`
	Sources []feed.SourceStatus `json:"sources"`
	Proxies []Proxy             `json:"proxies"`
}

// Healthy reports whether the replica is ready, follows every source and has no proxy that rejects config.
func (r Replica) Healthy() bool {
	return r.Ready && len(r.Faults) == 0 &&
		!slices.ContainsFunc(r.Sources, func(s feed.SourceStatus) bool { return s.State != feed.Healthy }) &&
		!slices.ContainsFunc(r.Proxies, func(p Proxy) bool { return p.State == Rejecting })
}

// A Proxy is one stream.
type Proxy struct {
	Name       string      `json:"name"` // "pod.namespace"
	Kind       proxy.Kind  `json:"kind"`
	Variant    xds.Variant `json:"variant"`
	Since      time.Time   `json:"since"`
	State      State       `json:"state"`
	Rejections []Rejection `json:"rejections,omitempty"`
}

// A State says how a proxy stands to its latest config.
type State string

// The states.
const (
	Synced    State = "synced"
	Pending   State = "pending"
	Rejecting State = "rejecting"
)

// A Rejection is a NACK that still stands.
type Rejection struct {
	Type      string         `json:"type"`
	Message   string         `json:"message"`
	At        time.Time      `json:"at"`
	Resources []string       `json:"resources"` // those that the message names, or else those that were sent
	Objects   []registry.Ref `json:"objects"`   // behind them
}

// Status implements [Inspector].
func (l Local) Status(context.Context) ([]Replica, error) {
	replica := l.Describe()
	replica.Proxies = []Proxy{}
	for node, stream := range l.streams {
		p := Proxy{Name: proxyName(node), Kind: node.Kind, Variant: stream.Variant, Since: stream.Since, State: Synced}
		for _, t := range stream.Types {
			if t.Rejection != nil {
				p.State, p.Rejections = Rejecting, append(p.Rejections, l.trace(node, t.TypeURL, t.Rejection))
			} else if t.State == xds.Pending && p.State == Synced {
				p.State = Pending
			}
		}
		replica.Proxies = append(replica.Proxies, p)
	}
	slices.SortStableFunc(replica.Proxies, func(a, b Proxy) int { return strings.Compare(a.Name, b.Name) })
	return []Replica{replica}, nil
}

func (l Local) streams(yield func(proxy.Node, xds.StreamStatus) bool) {
	if l.Streams == nil {
		return
	}
	for _, stream := range l.Streams() {
		if node, err := proxy.Parse(stream.Node); err == nil && !yield(node, stream) {
			return
		}
	}
}

func proxyName(node proxy.Node) string { return node.Name + "." + node.Namespace }

func shortType(typeURL string) string { return typeURL[strings.LastIndexByte(typeURL, '.')+1:] }
