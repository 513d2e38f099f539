package consul

import (
	"slices"

	"github.com/hashicorp/consul/api"

	"github.com/fairway-mesh/fairway/registry"
)

// A catalog turns readings of services into the records that the sink lacks.
type catalog struct {
	namespace, suffix string

	records   map[string]registry.Record // by name, without virtual IPs
	addresses map[string][]registry.Allocation
	pending   map[string]bool // names whose record the sink does not have yet
	reassign  bool            // the set of hostnames has changed
}

func newCatalog(options Options) *catalog {
	return &catalog{
		namespace: options.Namespace, suffix: options.Suffix,
		records: map[string]registry.Record{}, pending: map[string]bool{},
	}
}

func (c *catalog) put(name string, entries []*api.ServiceEntry) {
	value, problems := convertService(name, c.hostname(name), entries)
	c.set(name, registry.Record{Value: value, Problems: problems})
}

func (c *catalog) remove(name string) { c.set(name, registry.Record{}) }

func (c *catalog) set(name string, record registry.Record) {
	old := c.records[name]
	if record.Equal(old) {
		return
	}
	c.pending[name] = true
	c.reassign = c.reassign || (old.Value == nil) != (record.Value == nil)
	if c.records[name] = record; record.Gone() {
		delete(c.records, name)
	}
}

func (c *catalog) hostname(name string) string { return name + "." + c.suffix }

// changes returns what has changed since it was last called.
func (c *catalog) changes() []registry.Record {
	if c.reassign {
		c.assignAddresses()
	}
	changes := make([]registry.Record, 0, len(c.pending))
	for name := range c.pending {
		record := c.records[name]
		record.Ref = registry.Ref{Source: Name, Kind: Kind, Namespace: c.namespace, Name: name}
		if service, ok := record.Value.(*registry.Service); ok {
			addressed := *service
			addressed.Allocated = c.addresses[c.hostname(name)]
			record.Value = &addressed
		}
		changes = append(changes, record)
	}
	clear(c.pending)
	return changes
}

func (c *catalog) assignAddresses() {
	var hostnames []string
	for name, record := range c.records {
		if record.Value != nil {
			hostnames = append(hostnames, c.hostname(name))
		}
	}
	before := c.addresses
	c.addresses, c.reassign = allocate(hostnames), false
	for name := range c.records {
		if hostname := c.hostname(name); !slices.Equal(before[hostname], c.addresses[hostname]) {
			c.pending[name] = true
		}
	}
}
