// Package agentapi is how the plugin talks to the node agent: on a Unix stream socket, one JSON
// request with a network namespace's descriptor beside it, then one JSON response. A descriptor
// means the same in every mount namespace, which a path does not.
package agentapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

const (
	// Timeout is how long the agent works on a request before it answers with what it is waiting for.
	Timeout = 6 * time.Second
	// MaxRequestSize is in bytes.
	MaxRequestSize = 64 << 10
)

// A Verb is what a request asks for.
type Verb string

// The verbs. The first three are CNI's, and concern a [Sandbox].
const (
	Add   Verb = "add"
	Check Verb = "check"
	Del   Verb = "del"
	List  Verb = "list"
)

// A Request is a message to the agent.
type Request struct {
	Verb Verb `json:"verb"`
	Sandbox
}

// A Sandbox is one network namespace that a runtime made for a pod.
type Sandbox struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// UID is empty if the runtime does not tell.
	UID string       `json:"uid,omitempty"`
	IPs []netip.Addr `json:"ips,omitempty"`

	Netns *netns.Namespace `json:"-"`
}

// A Response is the agent's answer.
type Response struct {
	Error string `json:"error,omitempty"`
	// Permanent says that the error will recur until the pod or the request is changed.
	Permanent bool        `json:"permanent,omitempty"`
	Pods      []PodStatus `json:"pods,omitempty"`
}

// PodStatus is what the agent knows of one mesh pod.
type PodStatus struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	UID       string       `json:"uid"`
	Mode      member.Mode  `json:"mode"`
	State     State        `json:"state"`
	IPs       []netip.Addr `json:"ips,omitempty"`
	// Problem is why the pod is not captured, or what else is amiss.
	Problem string `json:"problem,omitempty"`
}

// A State says how far a pod has come.
type State string

// The states.
const (
	Captured State = "captured" // its rules are in place and, if it is ambient, ztunnel has taken it
	Pending  State = "pending"  // its rules are in place, but a later step is not done
	Waiting  State = "waiting"  // it was running already, and gets no rules until a ztunnel has taken it
	Unknown  State = "unknown"  // its namespace has not been found, or has refused the rules
)

// Call sends a request. An error means that the agent did not answer; a refusal is in the response.
func Call(ctx context.Context, socket string, request Request) (Response, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return Response{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()

	encoded, err := json.Marshal(request)
	if err != nil {
		return Response{}, err
	}
	if err := netns.Send(conn.(*net.UnixConn), encoded, request.Netns); err != nil {
		return Response{}, err
	}
	var response Response
	if err := json.NewDecoder(conn).Decode(&response); err != nil {
		return Response{}, fmt.Errorf("reading its answer: %w", err)
	}
	return response, nil
}

// Answer serves the one request of a connection. The request's namespace is closed when handle returns.
func Answer(ctx context.Context, conn *net.UnixConn, handle func(context.Context, Request) Response) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	_ = conn.SetReadDeadline(time.Now().Add(Timeout))
	request, err := read(conn)
	var response Response
	if err != nil {
		response = Response{Error: "bad request: " + err.Error(), Permanent: true}
	} else {
		response = handle(ctx, request)
	}
	request.Netns.Close()
	_ = conn.SetWriteDeadline(time.Now().Add(Timeout))
	_ = json.NewEncoder(conn).Encode(response) // a caller that has gone counts the request as failed
}

func read(conn *net.UnixConn) (request Request, err error) {
	start, ns, err := netns.Receive(conn, make([]byte, 1024))
	if err != nil {
		return request, err
	}
	request.Netns = ns
	whole := &io.LimitedReader{R: io.MultiReader(bytes.NewReader(start), conn), N: MaxRequestSize}
	switch err := json.NewDecoder(whole).Decode(&request); {
	case err != nil && whole.N == 0:
		return request, fmt.Errorf("it may have %d bytes at most", MaxRequestSize)
	case err != nil:
		return request, err
	case request.Verb != List && (ns == nil || request.Namespace == "" || request.Name == ""):
		return request, errors.New("it needs a pod's namespace and name, and the descriptor of its network namespace")
	}
	return request, nil
}
