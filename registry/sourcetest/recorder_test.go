package sourcetest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/registry"
)

type sourceFunc func(context.Context, registry.Sink) error

func (sourceFunc) Name() string                                        { return "s" }
func (f sourceFunc) Run(ctx context.Context, sink registry.Sink) error { return f(ctx, sink) }

// A witness keeps the failure that a test would report at its end.
type witness struct {
	testing.TB
	end     func()
	failure string
}

func (w *witness) Cleanup(end func())                { w.end = end }
func (w *witness) Errorf(format string, args ...any) { w.failure += fmt.Sprintf(format, args...) }

func TestBreachesOfTheContractFailTheTest(t *testing.T) {
	ref := registry.Ref{Source: "s", Kind: "Thing", Namespace: "n", Name: "a"}
	// delivering returns a source that applies a service, after one change and before another.
	delivering := func(before, after func(*registry.Record, *registry.Service)) sourceFunc {
		return func(ctx context.Context, sink registry.Sink) error {
			service := &registry.Service{Hostnames: []string{"a.test"}}
			record := registry.Record{Ref: ref, Value: service}
			before(&record, service)
			sink.Apply(record)
			after(&record, service)
			<-ctx.Done()
			return nil
		}
	}
	nothing := func(*registry.Record, *registry.Service) {}
	for want, source := range map[string]sourceFunc{
		"":                    delivering(nothing, nothing),
		"the source's name":   delivering(func(r *registry.Record, _ *registry.Service) { r.Ref.Source = "" }, nothing),
		"in lower case":       delivering(func(_ *registry.Record, s *registry.Service) { s.Hostnames[0] = "A.test" }, nothing),
		"a name and a number": delivering(func(_ *registry.Record, s *registry.Service) { s.Ports = []registry.Port{{Number: 1}, {Number: 2}} }, nothing),
		"without a port":      delivering(func(_ *registry.Record, s *registry.Service) { s.Endpoints = []registry.Endpoint{{Address: "a:80"}} }, nothing),
		"modified after":      delivering(nothing, func(_ *registry.Record, s *registry.Service) { s.External = true }),
		"must return nil":     func(context.Context, registry.Sink) error { return errors.New("broken") },
	} {
		w := &witness{TB: t}
		Start(w, sourceFunc(func(ctx context.Context, sink registry.Sink) error {
			defer func() { <-ctx.Done() }()
			return source(ctx, sink)
		}))
		if w.end(); !strings.Contains(w.failure, want) || want == "" && w.failure != "" {
			t.Errorf("the failure is %q, want %q", w.failure, want)
		}
	}
}
