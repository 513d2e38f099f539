package files

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairway-mesh/fairway/registry"
)

// A journal notes each record as "+name" or "-name".
type journal struct{ entries []string }

func (j *journal) Apply(records ...registry.Record) {
	for _, record := range records {
		sign := "+"
		if record.Gone() {
			sign = "-"
		}
		j.entries = append(j.entries, sign+record.Ref.Name)
	}
}
func (*journal) Synced()         {}
func (*journal) SetHealth(error) {}

func TestHalfASaveIsNotBelieved(t *testing.T) {
	const a, b = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n---\n", "{apiVersion: v1, kind: Namespace, metadata: {name: b}}\n"
	synctest.Test(t, func(t *testing.T) {
		path, sink := filepath.Join(t.TempDir(), "f.yaml"), new(journal)
		options := Options{Path: filepath.Dir(path), Logger: slog.New(slog.DiscardHandler)}
		f := follower{Options: options, parser: newParser(options), sink: sink}
		if err := f.start(); err != nil {
			t.Fatal(err)
		}
		for _, step := range []struct {
			what, text string
			lasts      time.Duration
			want       []string
		}{
			{"a new file", a + b, 0, []string{"+a", "+b"}},
			{"a shell's redirection", "", 4 * time.Second, nil},
			{"the first half", a, 400 * time.Millisecond, nil},
			{"the rest", a + b, time.Minute, nil},
			{"a deletion", a, 500 * time.Millisecond, []string{"-b"}},
			{"an emptied file", "", 5 * time.Second, []string{"-a"}},
		} {
			if err := os.WriteFile(path, []byte(step.text), 0o600); err != nil {
				t.Fatal(err)
			}
			sink.entries = nil
			f.look()
			time.Sleep(step.lasts)
			if f.look(); !slices.Equal(sink.entries, step.want) {
				t.Errorf("%s gives %v, want %v", step.what, sink.entries, step.want)
			}
		}
	})
}
