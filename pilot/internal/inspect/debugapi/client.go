package debugapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
)

const (
	requestTimeout = 30 * time.Second
	// nextReplicaAfter is how long one replica has a question to itself that any of them can answer.
	nextReplicaAfter = time.Second
)

// A Client is the [inspect.Inspector] of a control plane elsewhere, with all its replicas.
type Client struct {
	// Patience is how long the other replicas are waited for once one has answered. Zero is until they time out.
	Patience time.Duration

	http     *http.Client
	replicas func(context.Context) ([]string, error) // their addresses, at least one
}

// Direct returns the client of replicas that listen on this machine, at their --monitoringAddr.
func Direct(addresses ...string) *Client {
	return &Client{
		http:     &http.Client{Timeout: requestTimeout, Transport: &http.Transport{}},
		replicas: func(context.Context) ([]string, error) { return addresses, nil },
	}
}

// Explain implements [inspect.Inspector].
func (c *Client) Explain(ctx context.Context, q inspect.Question) (inspect.Explanation, error) {
	q, err := q.Normalized()
	if err != nil {
		return inspect.Explanation{}, err
	}
	return askAny[inspect.Explanation](ctx, c, "explain?"+url.Values{"name": {q.Name}, "from": {q.From}, "client": {string(q.Client)}}.Encode())
}

// Hosts implements [inspect.Inspector].
func (c *Client) Hosts(ctx context.Context, search string) (inspect.HostList, error) {
	return askAny[inspect.HostList](ctx, c, "hosts?search="+url.QueryEscape(search))
}

// Check implements [inspect.Inspector].
func (c *Client) Check(ctx context.Context) (inspect.Findings, error) {
	return askAny[inspect.Findings](ctx, c, "check")
}

// Status implements [inspect.Inspector]. A replica that does not answer is listed with that as its fault.
func (c *Client) Status(ctx context.Context) (all []inspect.Replica, err error) {
	answers, err := askAll[inspect.Replica](ctx, c, "status")
	for _, a := range answers {
		if all = append(all, a.value...); a.err != nil {
			name := a.replica
			if pod, _, _ := strings.Cut(name, ":"); !IsLoopback(name) {
				name = pod
			}
			all = append(all, inspect.Replica{Name: name, Unreachable: true, Faults: []string{a.err.Error()}})
		}
	}
	slices.SortStableFunc(all, func(a, b inspect.Replica) int { return strings.Compare(a.Name, b.Name) })
	inspect.JoinStreams(all)
	return all, err
}

// Config implements [inspect.Inspector].
func (c *Client) Config(ctx context.Context, proxy string) (all []inspect.ProxyConfig, err error) {
	answers, err := askAll[inspect.ProxyConfig](ctx, c, "config?proxy="+url.QueryEscape(proxy))
	if err != nil {
		return nil, err
	}
	for _, a := range answers {
		all, err = append(all, a.value...), errors.Join(err, a.err)
	}
	if len(all) > 0 {
		return all, nil
	}
	return nil, err // the proxy may be on the replica that did not answer
}

type reply[Answer any] struct {
	replica string
	value   Answer
	err     error
}

// askAny is for what all replicas agree on. It asks the next one too when one fails or is slow.
func askAny[Answer any](ctx context.Context, c *Client, route string) (none Answer, err error) {
	replicas, err := c.replicas(ctx)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replies := make(chan reply[Answer], len(replicas))
	for asked, failed := 0, 0; failed < len(replicas); {
		var slow <-chan time.Time
		if asked < len(replicas) {
			go send(ctx, c, replicas[asked], route, replies)
			asked, slow = asked+1, time.After(nextReplicaAfter)
		}
		select {
		case r := <-replies:
			if r.err == nil {
				return r.value, nil
			}
			failed, err = failed+1, r.err
		case <-slow:
		}
	}
	return none, err
}

// askAll fails only if no replica answers.
func askAll[Value any](ctx context.Context, c *Client, route string) (all []reply[[]Value], err error) {
	replicas, err := c.replicas(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	replies := make(chan reply[[]Value], len(replicas))
	for _, replica := range replicas {
		go send(ctx, c, replica, route, replies)
	}
	answered := false
	var impatient <-chan time.Time
	for len(all) < len(replicas) {
		select {
		case r := <-replies:
			if r.err == nil && !answered && c.Patience > 0 {
				impatient = time.After(c.Patience)
			}
			all, answered = append(all, r), answered || r.err == nil
		case <-impatient:
			cancel(fmt.Errorf("no answer within %v of another replica's", c.Patience))
		}
	}
	slices.SortFunc(all, func(a, b reply[[]Value]) int {
		return slices.Index(replicas, a.replica) - slices.Index(replicas, b.replica)
	})
	if !answered {
		return nil, all[0].err
	}
	return all, nil
}

func send[Answer any](ctx context.Context, c *Client, replica, route string, to chan<- reply[Answer]) {
	value, err := ask[Answer](ctx, c, replica, route)
	to <- reply[Answer]{replica, value, err}
}

func ask[Answer any](ctx context.Context, c *Client, replica, route string) (answer Answer, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+replica+Prefix+route, nil)
	if err != nil {
		return answer, fmt.Errorf("%q is not a host:port: %w", replica, err)
	}
	request.Host = "localhost"
	response, err := c.http.Do(request)
	if err != nil {
		return answer, fmt.Errorf("asking %s: %w", replica, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return answer, fmt.Errorf("asking %s: %s: %s", replica, response.Status, strings.TrimSpace(string(message)))
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("reading the answer of %s: %w", replica, err)
	}
	return answer, nil
}
