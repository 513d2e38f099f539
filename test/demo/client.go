package main

import (
	"context"
	"fmt"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

const requests = 20

// A client calls the contested name.
type client struct {
	name string
	call echo.Call
}

// follow makes requests until they have moved from one backend to another. None may fail, go anywhere
// else or go back. With no backend to come from, the client is still starting, and may fail at first.
func (c client) follow(ctx context.Context, from, to string) error {
	for arrived := 0; arrived < requests; {
		reply, err := c.call(ctx)
		switch waiting := arrived == 0 && ctx.Err() == nil; {
		case err == nil && reply.Name == to:
			arrived++
		case waiting && (err == nil && reply.Name == from || err != nil && from == ""):
			time.Sleep(10 * time.Millisecond)
		case err != nil:
			return fmt.Errorf("a request for %s failed: %w", to, err)
		default:
			return fmt.Errorf("a request for %s reached %s", to, reply.Name)
		}
	}
	return nil
}
