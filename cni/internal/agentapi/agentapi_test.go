package agentapi

import (
	"context"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fairway-mesh/fairway/cni/internal/rootsock"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

// serve answers each request with one pod, named after the request's pod and namespace.
func serve(t *testing.T) (socket string) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	listener, err := rootsock.Listen("unix", "agent.sock")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		rootsock.Serve(t.Context(), listener, func(conn *net.UnixConn) {
			Answer(t.Context(), conn, func(_ context.Context, r Request) Response {
				return Response{Pods: []PodStatus{{Name: r.Name + r.Netns.ID().String()}}}
			})
		})
	}()
	t.Cleanup(func() { <-done })
	return "agent.sock"
}

func TestRequests(t *testing.T) {
	socket := serve(t)
	ns, err := netns.Current()
	if err != nil {
		t.Fatal(err)
	}
	defer ns.Close()
	call := func(s Sandbox) Response {
		response, err := Call(t.Context(), socket, Request{Verb: Add, Sandbox: s})
		if err != nil {
			t.Fatal(err)
		}
		return response
	}
	long := strings.Repeat("n", MaxRequestSize/2)
	if got := call(Sandbox{Namespace: "a", Name: long, Netns: ns}); len(got.Pods) != 1 || got.Pods[0].Name != long+ns.ID().String() {
		t.Errorf("the request did not arrive whole: %s", got.Error)
	}
	if got := call(Sandbox{Namespace: long, Name: long, Netns: ns}); !got.Permanent || !strings.Contains(got.Error, "65536 bytes at most") {
		t.Errorf("an oversized request got %q", got.Error)
	}
	if got := call(Sandbox{Namespace: "a", Name: "b"}); !got.Permanent || !strings.Contains(got.Error, "descriptor") {
		t.Errorf("a request without a namespace got %q", got.Error)
	}
}

func TestOtherDescriptorsAreRefused(t *testing.T) {
	socket := serve(t)
	file, err := os.Open(".")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	fd := int(file.Fd())
	for want, fds := range map[string][]int{"not a network namespace": {fd}, "one descriptor at most": {fd, fd, fd}} {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
		if err != nil {
			t.Fatal(err)
		}
		_, _, _ = conn.WriteMsgUnix([]byte(`{"verb":"add","namespace":"a","name":"b"}`), unix.UnixRights(fds...), nil)
		answer := make([]byte, 1024)
		n, err := conn.Read(answer)
		if _ = conn.Close(); !strings.Contains(string(answer[:n]), want) {
			t.Errorf("got %s, %v; want %q", answer[:n], err, want)
		}
	}
}
