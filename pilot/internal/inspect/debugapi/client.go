package debugapi

import (
	"cmp"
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
	// nextReplicaAfter is how long one replica has to show that it runs, before the next is tried too.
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
	e, err := askAny[inspect.Explanation](ctx, c, "explain?"+url.Values{
		"name": {q.Name}, "from": {q.From}, "client": {string(q.Client)},
		"method": {q.Method}, "header": q.Headers, "claims": {q.Claims}, "sourceIP": {q.SourceIP},
	}.Encode())
	if err == nil && q.IsRequest() && e.Path == nil {
		err = errors.New("the control plane is of a release that cannot follow a request: upgrade it, or ask with -f")
	}
	return e, err
}

// Hosts implements [inspect.Inspector].
func (c *Client) Hosts(ctx context.Context, search string) (inspect.HostList, error) {
	return askAny[inspect.HostList](ctx, c, "hosts?search="+url.QueryEscape(search))
}

// Gateways implements [inspect.Inspector].
func (c *Client) Gateways(ctx context.Context) ([]inspect.Gateway, error) {
	return askAny[[]inspect.Gateway](ctx, c, "gateways")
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

// askAny is for what all replicas agree on. A question may cost a replica a copy of the mesh, so only one has it at a time.
func askAny[Answer any](ctx context.Context, c *Client, route string) (answer Answer, err error) {
	replicas, err := c.replicas(ctx)
	for len(replicas) > 0 {
		replica, silence := c.firstToRespond(ctx, replicas)
		if silence != nil {
			return answer, cmp.Or(err, silence)
		}
		if answer, err = ask[Answer](ctx, c, replica, route); err == nil || errors.Is(err, inspect.ErrBadQuestion) || ctx.Err() != nil {
			break
		}
		replicas = slices.DeleteFunc(slices.Clone(replicas), func(other string) bool { return other == replica })
	}
	return answer, err
}

// firstToRespond passes over the replicas that are down or hung, by a request that costs them nothing.
func (c *Client) firstToRespond(ctx context.Context, replicas []string) (replica string, err error) {
	if len(replicas) == 1 {
		return replicas[0], nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replies := make(chan reply[struct{}], len(replicas))
	probe := func(replica string) {
		response, err := c.get(ctx, replica, "") // any status will do
		if err == nil {
			_, _ = io.Copy(io.Discard, response.Body) // so that the question can use the connection
			response.Body.Close()
		}
		replies <- reply[struct{}]{replica: replica, err: err}
	}
	for asked, failed := 0, 0; failed < len(replicas); {
		var slow <-chan time.Time
		if asked < len(replicas) {
			go probe(replicas[asked])
			asked, slow = asked+1, time.After(nextReplicaAfter)
		}
		select {
		case r := <-replies:
			if r.err == nil {
				return r.replica, nil
			}
			failed, err = failed+1, r.err
		case <-slow:
		}
	}
	return "", err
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
		go func() {
			value, err := ask[[]Value](ctx, c, replica, route)
			replies <- reply[[]Value]{replica, value, err}
		}()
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

func (c *Client) get(ctx context.Context, replica, route string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+replica+Prefix+route, nil)
	if err != nil {
		return nil, fmt.Errorf("%q is not a host:port: %w", replica, err)
	}
	request.Host = "localhost"
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("asking %s: %w", replica, errors.Unwrap(err))
	}
	return response, nil
}

func ask[Answer any](ctx context.Context, c *Client, replica, route string) (answer Answer, err error) {
	response, err := c.get(ctx, replica, route)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		if why, refused := strings.CutPrefix(strings.TrimSpace(string(message)), inspect.ErrBadQuestion.Error()); refused {
			return answer, fmt.Errorf("%w%s", inspect.ErrBadQuestion, why)
		}
		return answer, fmt.Errorf("asking %s: %s: %s", replica, response.Status, strings.TrimSpace(string(message)))
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("reading the answer of %s: %w", replica, err)
	}
	return answer, nil
}
