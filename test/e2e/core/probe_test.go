package core_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

// A probe is a call, and its description for a failing test.
type probe struct {
	what string
	call echo.Call
}

// probes returns each request as made by each shared client.
func (m *mesh) probes(requests ...echo.Request) []probe {
	var all []probe
	for _, client := range m.clients {
		all = append(all, probesFrom(client, requests...)...)
	}
	return all
}

func probesFrom(client *sidecar.Sidecar, requests ...echo.Request) []probe {
	var all []probe
	for _, r := range requests {
		all = append(all, probe{fmt.Sprintf("%s from %s to %s as %q", r.Protocol, client.Name, r.Address, r.Host), client.Call(r)})
	}
	return all
}

func (p probe) answeredBy(ctx context.Context, b backend) (echo.Reply, error) {
	reply, err := p.call.Once(ctx)
	if err == nil {
		err = reply.From(b.name)
	}
	return reply, err
}

// reach waits for the backend to answer every probe, and returns its replies.
func reach(t *testing.T, b backend, probes []probe) []echo.Reply {
	t.Helper()
	replies := make([]echo.Reply, len(probes))
	for i, p := range probes {
		harness.Eventually(t, p.what, func() (err error) {
			replies[i], err = p.answeredBy(t.Context(), b)
			return err
		})
	}
	return replies
}

// stillReach is reach without the wait.
func stillReach(t *testing.T, b backend, probes []probe) {
	t.Helper()
	for _, p := range probes {
		if _, err := p.answeredBy(t.Context(), b); err != nil {
			t.Errorf("%s: %v", p.what, err)
		}
	}
}

// refused waits for every probe to fail, with the HTTP status if that is not zero.
func refused(t *testing.T, status int, probes []probe) {
	t.Helper()
	for _, p := range probes {
		harness.Eventually(t, "a refusal of "+p.what, func() error {
			reply, err := p.call.Once(t.Context())
			if err == nil {
				return fmt.Errorf("answered by %s", reply.Name)
			}
			if response, isHTTP := errors.AsType[*echo.StatusError](err); status == 0 || isHTTP && response.Code == status {
				return nil
			}
			return err
		})
	}
}

// loads are steady requests, of which none may fail.
type loads []*harness.Load

func startLoads(t *testing.T, probes []probe) loads {
	t.Helper()
	var all loads
	for _, p := range probes {
		all = append(all, harness.StartLoad(t, func(ctx context.Context) (echo.Reply, error) {
			reply, err := p.call(ctx)
			if err != nil {
				err = fmt.Errorf("%s: %w", p.what, err)
			}
			return reply, err
		}))
	}
	return all
}

func (all loads) reach(t *testing.T, from backend) {
	t.Helper()
	for _, load := range all {
		load.AwaitBackend(t, from.name)
	}
}

func (all loads) stopWithoutLoss(t *testing.T) {
	t.Helper()
	sent := 0
	for _, load := range all {
		sent += load.StopWithoutLoss(t).Sent
	}
	t.Logf("%d requests", sent)
}
