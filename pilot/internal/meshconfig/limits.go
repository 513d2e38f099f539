package meshconfig

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/spf13/pflag"
)

// Limits bound what one rule can cost each proxy of another namespace. They come from flags, since
// Istio's MeshConfig has no such fields.
type Limits struct {
	HashEntries     int // in all the hash rings and Maglev tables of a DestinationRule
	SubsetClusters  int // its subsets times the ports of its hosts
	EndpointSubsets int // how many of its subsets can select one endpoint
	RouteBytes      int // the estimated memory of a VirtualService's routes, on all ports of its hosts
}

// The flags that set the limits.
const (
	HashEntriesFlag     = "maxRuleHashEntries"
	SubsetClustersFlag  = "maxRuleSubsetClusters"
	EndpointSubsetsFlag = "maxRuleEndpointSubsets"
	RouteBytesFlag      = "maxRuleRouteBytes"
)

// DefaultLimits returns those that hold where no flag changes them.
func DefaultLimits() Limits {
	return Limits{HashEntries: 1 << 20, SubsetClusters: 2048, EndpointSubsets: 32, RouteBytes: 32 << 20}
}

// Register sets l to the defaults, and defines the flags that change it.
func (l *Limits) Register(flags *pflag.FlagSet) {
	*l = DefaultLimits()
	const others = " in each proxy of another namespace"
	flags.Var((*positive)(&l.HashEntries), HashEntriesFlag, "entries that one DestinationRule's hash rings and Maglev tables may have"+others)
	flags.Var((*positive)(&l.SubsetClusters), SubsetClustersFlag, "clusters that one DestinationRule's subsets may make"+others)
	flags.Var((*positive)(&l.EndpointSubsets), EndpointSubsetsFlag, "subsets of one DestinationRule that may hold the same endpoint"+others)
	flags.Var((*positive)(&l.RouteBytes), RouteBytesFlag, "estimated bytes that one VirtualService's routes may take"+others)
}

// WithLimits returns a copy of c that has other limits. Those that are zero stay as they are.
func (c *Config) WithLimits(limits Limits) *Config {
	changed := *c
	changed.Limits = Limits{
		HashEntries:     cmp.Or(limits.HashEntries, c.Limits.HashEntries),
		SubsetClusters:  cmp.Or(limits.SubsetClusters, c.Limits.SubsetClusters),
		EndpointSubsets: cmp.Or(limits.EndpointSubsets, c.Limits.EndpointSubsets),
		RouteBytes:      cmp.Or(limits.RouteBytes, c.Limits.RouteBytes),
	}
	return &changed
}

// positive is a flag's value that is at least one.
type positive int

func (p *positive) String() string { return strconv.Itoa(int(*p)) }

func (*positive) Type() string { return "int" }

func (p *positive) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("use a whole number of 1 or more")
	}
	*p = positive(n)
	return nil
}
