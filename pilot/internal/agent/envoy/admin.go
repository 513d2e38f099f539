package envoy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
)

// Admin is a client of Envoy's admin interface.
type Admin struct {
	// Gateway says that every listener serves the pod's clients, and not only the inbound ones.
	Gateway bool

	address netip.AddrPort
	client  *http.Client
}

// NewAdmin returns a client for the interface at address.
func NewAdmin(address netip.AddrPort) Admin {
	return Admin{address: address, client: &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}}
}

// Ready returns nil once Envoy has been sent its first configuration, even if it rejected all of it.
func (a Admin) Ready(ctx context.Context) error {
	return a.call(ctx, http.MethodGet, "/ready", io.Discard)
}

// HasListeners returns nil if the named listeners are active. With no names, any listener will do,
// and so will none unless Envoy has rejected some.
func (a Admin) HasListeners(ctx context.Context, names ...string) error {
	var page strings.Builder
	if err := a.call(ctx, http.MethodGet, "/listeners", &page); err != nil {
		return err
	}
	const hint = "`fairway status` or Envoy's log says why"
	for _, name := range names {
		if !strings.Contains("\n"+page.String(), "\n"+name+"::") {
			return fmt.Errorf("envoy lacks its listener %s: %s", name, hint)
		}
	}
	if page.Len() > 0 {
		return nil
	}
	query := url.Values{"filter": {`^listener_manager\.lds\.update_rejected$`}}
	if err := a.call(ctx, http.MethodGet, "/stats?"+query.Encode(), &page); err != nil {
		return err
	}
	if !strings.HasSuffix(page.String(), ": 0\n") {
		return errors.New("envoy has rejected all its listeners: " + hint)
	}
	return nil
}

// Open returns a page, for the caller to close.
func (a Admin) Open(ctx context.Context, path string, query url.Values) (io.ReadCloser, error) {
	// Envoy does not read a plus as a space.
	return a.open(ctx, http.MethodGet, path+"?"+strings.ReplaceAll(query.Encode(), "+", "%20"))
}

// StartDrain makes Envoy ask the pod's HTTP clients to reconnect elsewhere. It still accepts
// connections, from those who have not heard yet, and a sidecar's outbound traffic is untouched.
func (a Admin) StartDrain(ctx context.Context) error {
	target := "/drain_listeners?graceful&skip_exit"
	if !a.Gateway {
		target += "&inboundonly"
	}
	return a.call(ctx, http.MethodPost, target, io.Discard)
}

// InFlight counts what stopping Envoy would break: HTTP requests, and connections that are not
// HTTP. An idle HTTP connection is not counted, as its client may keep it for ever.
func (a Admin) InFlight(ctx context.Context) (int, error) {
	var stats strings.Builder
	query := url.Values{"filter": {`^(listener|http)\..*\.downstream_(cx|rq)_active$|^cluster\.` + lazy.ReplayStats + `\.upstream_cx_active$`}}
	if err := a.call(ctx, http.MethodGet, "/stats?"+query.Encode(), &stats); err != nil {
		return 0, err
	}
	return countInFlight(stats.String()), nil
}

func countInFlight(stats string) int {
	var connections, httpConnections, requests int
	for line := range strings.Lines(stats) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), ": ")
		value, _ := strconv.Atoi(text)
		scope, owner, _ := strings.Cut(name, ".")
		switch {
		case strings.HasPrefix(owner, "admin."):
		// What a tunnel carries is counted by another listener, and the tunnel itself may be idle.
		case strings.HasPrefix(owner, "envoy_internal_connect_originate"), name == "http.connect_terminate.downstream_rq_active":
		case scope == "cluster": // a replayed connection, which two listeners count
			connections -= value
		case scope == "listener" && strings.Contains(owner, ".worker_"): // a share of the listener's own count
		case scope == "listener":
			connections += value
		case strings.HasSuffix(name, ".downstream_cx_active"):
			httpConnections += value
		default:
			requests += value
		}
	}
	return requests + max(0, connections-httpConnections)
}

func (a Admin) call(ctx context.Context, method, target string, out io.Writer) error {
	page, err := a.open(ctx, method, target)
	if err != nil {
		return err
	}
	defer func() { _ = page.Close() }()
	_, err = io.Copy(out, page)
	return err
}

func (a Admin) open(ctx context.Context, method, target string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+a.address.String()+target, nil)
	if err != nil {
		return nil, err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("envoy does not answer: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		defer func() { _ = response.Body.Close() }()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 256))
		return nil, fmt.Errorf("envoy answers %s with %d %s", request.URL.Path, response.StatusCode, strings.TrimSpace(string(reason)))
	}
	return response.Body, nil
}
