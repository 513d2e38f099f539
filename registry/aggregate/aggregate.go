// Package aggregate is how Fairway's own control plane reaches the merge from inside its incremental
// graph. Go lets only registry/ import the merge's code, so this package lends its names to pilot/.
//
// It is not an API, and may change in any release: no other module can make the graph that [New]
// needs. To embed the merge, use package merge.
package aggregate

import (
	"net/netip"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry/internal/merger"
)

//nolint:revive // Each is documented where it is defined.
type (
	Registry    = merger.Registry
	Options     = merger.Options
	Client      = merger.Client
	Definition  = merger.Definition
	Declaration = merger.Declaration
	Service     = merger.Service
	Port        = merger.Port
	Endpoint    = merger.Endpoint
	Identities  = merger.Identities
	Workload    = merger.Workload
	ServedPort  = merger.ServedPort
	Conflict    = merger.Conflict
	Rule        = merger.Rule
)

// The parts of the precedence rule.
const (
	RuleKubernetes      = merger.RuleKubernetes
	RuleReservedName    = merger.RuleReservedName
	RuleReservedAddress = merger.RuleReservedAddress
	RuleOldestNamespace = merger.RuleOldestNamespace
	RuleCannotMerge     = merger.RuleCannotMerge
	RulePortClash       = merger.RulePortClash
)

// AllNamespaces stands for every namespace.
const AllNamespaces = merger.AllNamespaces

// New returns an empty registry in g.
func New(g *incr.Graph, options Options) *Registry { return merger.New(g, options) }

// AddressText writes a range as people do: with no length if it is one address.
func AddressText(prefix netip.Prefix) string { return merger.AddressText(prefix) }
