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
	"sync"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
)

const requestTimeout = 30 * time.Second

// A Client is the [inspect.Inspector] of a control plane elsewhere, with all its replicas.
type Client struct {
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
		if all = append(all, a.values...); a.err != nil {
			name, _, _ := strings.Cut(a.replica, ":")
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
		all, err = append(all, a.values...), errors.Join(err, a.err)
	}
	if len(all) > 0 {
		return all, nil
	}
	return nil, err // the proxy may be on the replica that did not answer
}

// askAny is for what all replicas agree on.
func askAny[Answer any](ctx context.Context, c *Client, route string) (answer Answer, err error) {
	replicas, err := c.replicas(ctx)
	for _, replica := range replicas {
		if answer, err = ask[Answer](ctx, c, replica, route); err == nil {
			break
		}
	}
	return answer, err
}

type answer[Value any] struct {
	replica string
	values  []Value
	err     error
}

// askAll fails only if no replica answers.
func askAll[Value any](ctx context.Context, c *Client, route string) ([]answer[Value], error) {
	replicas, err := c.replicas(ctx)
	if err != nil {
		return nil, err
	}
	answers := make([]answer[Value], len(replicas))
	var asking sync.WaitGroup
	for i, replica := range replicas {
		asking.Go(func() {
			values, err := ask[[]Value](ctx, c, replica, route)
			answers[i] = answer[Value]{replica, values, err}
		})
	}
	asking.Wait()
	if !slices.ContainsFunc(answers, func(a answer[Value]) bool { return a.err == nil }) {
		return nil, answers[0].err
	}
	return answers, nil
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
