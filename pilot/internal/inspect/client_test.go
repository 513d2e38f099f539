package inspect

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/xds"
)

func TestACallersNamespaceIsLookedForAsLongWork(t *testing.T) {
	l, _ := withHosts(t, 1)
	l.Streams = func() []xds.StreamStatus { return nil }
	q := Question{Name: "http://h000.example.com", From: "nowhere"}
	if _, err := l.Explain(t.Context(), q); err == nil || !strings.Contains(err.Error(), "no namespace nowhere") {
		t.Errorf("got %v", err)
	}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.Explain(gone, q); !errors.Is(err, context.Canceled) {
		t.Errorf("for a caller who has gone, got %v", err)
	}
}
