package mesh

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/registry"
)

// copyLifetime is how long a copy outlives its last use.
const copyLifetime = time.Minute

// A meshCopy is a second mesh with the same records, in which config can be derived for as long as it takes.
type meshCopy struct {
	mu     sync.Mutex // held for a whole use, and taken before the original's
	mesh   *Mesh
	expiry *time.Timer
	swept  time.Time

	// unseen, under the original's lock, is what has changed since the last use. It is nil without a copy.
	unseen map[registry.Ref]registry.Record
}

// WithCopy calls use with a mesh that equals this one now and stays so. What use derives there holds up no push.
// Calls take turns. The first costs a cold start, and those that follow it closely cost what has changed.
func (m *Mesh) WithCopy(use func(*Mesh)) {
	c := &m.copy
	c.mu.Lock()
	defer c.mu.Unlock()

	m.mu.Lock()
	config, unseen := m.state.Config, c.unseen
	var all records
	cold := c.mesh == nil || c.mesh.state.Config != config
	if cold {
		all = m.records.clone()
	}
	c.unseen = map[registry.Ref]registry.Record{}
	m.mu.Unlock()

	if cold {
		options := m.options
		options.Logger, options.Metrics = nil, nil
		c.mesh = New(config, options)
		c.mesh.Apply(feed.Batch{Records: slices.Collect(all.all())})
	} else {
		c.mesh.Apply(feed.Batch{Records: slices.Collect(maps.Values(unseen))})
	}
	c.mesh.findings.touched = nil // only a ready mesh empties it
	use(c.mesh)
	// With a sweep after every use, two kinds of question that alternate would free each other's work.
	if time.Since(c.swept) >= sweepInterval {
		c.mesh.Sweep()
		c.swept = time.Now()
	}
	if c.expiry == nil {
		c.expiry = time.AfterFunc(copyLifetime, m.dropCopy)
	}
	c.expiry.Reset(copyLifetime)
}

func (m *Mesh) dropCopy() {
	m.copy.mu.Lock()
	defer m.copy.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.copy.mesh, m.copy.unseen = nil, nil
}

func (c *meshCopy) note(record registry.Record) {
	if c.unseen != nil {
		c.unseen[record.Ref] = record
	}
}
