package main

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestDemo(t *testing.T) {
	for name, withEnvoy := range map[string]bool{"with Go alone": false, "with Envoy": true} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			d := demo{fairway: harness.Binary(t, "fairway"), examples: filepath.Join(harness.Root(t), "examples"), out: &out}
			clients := 1
			if withEnvoy {
				d.envoy, clients = harness.Program(t, "envoy"), 2
			}
			err := d.run(t.Context())
			t.Log(&out)
			harness.Must(t, err)
			for text, want := range map[string]int{
				"20 of 20 requests reached the VM":     2 * clients,
				"20 of 20 requests reached the pod":    2 * clients,
				"loser:  ServiceEntry shop/greeter-vm": 1,
				"Owner\n     Service shop/greeter":     1,
			} {
				if got := strings.Count(out.String(), text); got != want {
					t.Errorf("%q is there %d times, want %d", text, got, want)
				}
			}
		})
	}
}

func TestARequestThatGoesAstrayFailsTheDemo(t *testing.T) {
	for want, replies := range map[string][]string{
		"a request for new reached other": {"old", "other"},
		"a request for new reached old":   {"old", "new", "old"},
		"a request for new failed":        {"old"},
	} {
		c := client{call: func(context.Context) (reply echo.Reply, err error) {
			if len(replies) == 0 {
				return reply, errors.New("refused")
			}
			reply.Name, replies = replies[0], replies[1:]
			return reply, nil
		}}
		if err := c.follow(t.Context(), "old", "new"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
