package feed

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// State says how well a source follows its backend.
type State string

// The states of a source.
const (
	Syncing  State = "syncing"  // its first listing, or its replacement's, is under way
	Healthy  State = "healthy"  // it is up to date
	Degraded State = "degraded" // its last state, if it has one, is served while it retries
)

// SourceStatus describes one source.
type SourceStatus struct {
	Name    string    `json:"name"`
	State   State     `json:"state"`
	Error   string    `json:"error,omitempty"` // why it is degraded
	Since   time.Time `json:"since"`           // when it entered the state
	Objects int       `json:"objects"`
}

// Status describes every source, in order of name.
func (f *Feed) Status() []SourceStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := make([]SourceStatus, 0, len(f.slots))
	for _, s := range f.slots {
		status := SourceStatus{Name: s.name, State: s.state, Since: s.since, Objects: len(s.objects)}
		if err := s.trouble(); err != nil {
			status.Error = err.Error()
		}
		all = append(all, status)
	}
	slices.SortFunc(all, func(a, b SourceStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// trouble returns why the slot is degraded, or nil.
func (s *slot) trouble() error {
	switch {
	case s.serving != nil && s.incoming != nil && s.incoming.health != nil:
		return fmt.Errorf("its replacement cannot sync: %w", s.incoming.health)
	case s.serving != nil:
		return s.serving.health
	case s.incoming.health != nil:
		return s.incoming.health
	case s.overdue:
		return fmt.Errorf("no first listing within %s", s.policy.Wait)
	}
	return nil
}

// review brings the slot's state and the feed's readiness up to date. The caller holds f.mu.
func (f *Feed) review(s *slot) {
	f.checkReady()
	err, state := s.trouble(), Healthy
	if err != nil {
		state = Degraded
	} else if s.incoming != nil {
		state = Syncing
	}
	switch {
	case state == s.state:
		return
	case state == Degraded:
		f.log.Warn("source degraded", "source", s.name, "error", err)
	case s.state == Degraded && state == Healthy:
		f.log.Info("source recovered", "source", s.name)
	}
	s.state, s.since = state, time.Now()
}

// A collector reads the metrics from Status, so that a removed source leaves no series behind.
type collector struct {
	feed           *Feed
	state, objects *prometheus.Desc
}

func newCollector(f *Feed) collector {
	return collector{
		feed: f,
		state: prometheus.NewDesc("fairway_source_state",
			"1 for the state that a source is in, 0 for the others.", []string{"source", "state"}, nil),
		objects: prometheus.NewDesc("fairway_source_objects",
			"Objects that a source has delivered.", []string{"source"}, nil),
	}
}

// Describe implements [prometheus.Collector].
func (c collector) Describe(out chan<- *prometheus.Desc) {
	out <- c.state
	out <- c.objects
}

// Collect implements [prometheus.Collector].
func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, source := range c.feed.Status() {
		out <- prometheus.MustNewConstMetric(c.objects, prometheus.GaugeValue, float64(source.Objects), source.Name)
		for _, state := range []State{Syncing, Healthy, Degraded} {
			value := 0.0
			if state == source.State {
				value = 1
			}
			out <- prometheus.MustNewConstMetric(c.state, prometheus.GaugeValue, value, source.Name, string(state))
		}
	}
}
