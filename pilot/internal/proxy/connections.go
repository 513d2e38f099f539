package proxy

import (
	"fmt"
	"time"
)

// Connections are a workload's own settings for the connections that its Envoy accepts.
type Connections struct {
	IdleTimeout    time.Duration // zero for no limit
	HasIdleTimeout bool          // otherwise Envoy's hour holds
	HTTP10         bool          // HTTP/1.0 is served as HTTP
}

// SetIdleTimeout reads a duration such as "24h". The empty text changes nothing.
func (c *Connections) SetIdleTimeout(text string) error {
	if text == "" {
		return nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < 0 {
		return fmt.Errorf("%q is not an idle timeout: use a duration such as 24h, or 0s for no limit", text)
	}
	c.IdleTimeout, c.HasIdleTimeout = timeout, true
	return nil
}
