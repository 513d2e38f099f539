package harness

import (
	"io"
	"net"
	"sync"
	"testing"
)

// Relay passes TCP connections on to a target, until it is cut.
type Relay struct {
	Address string // where it listens, on loopback

	mu     sync.Mutex
	target string
	cut    bool
	open   map[net.Conn]struct{}
}

// StartRelay relays to target until the test ends.
func StartRelay(t testing.TB, target string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", Loopback(0))
	Must(t, err)
	r := &Relay{Address: listener.Addr().String(), target: target, open: map[net.Conn]struct{}{}}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		r.Cut()
		running.Wait()
	})
	return r
}

// Cut closes every connection, and each new one until Restore.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = true
	for conn := range r.open {
		_ = conn.Close()
	}
}

// Restore lets connections through again.
func (r *Relay) Restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = false
}

// Retarget sends new connections somewhere else.
func (r *Relay) Retarget(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
}

func (r *Relay) admit(client net.Conn) (target string, admitted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[client] = struct{}{}
	return r.target, !r.cut
}

func (r *Relay) dismiss(client net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, client)
	_ = client.Close()
}

func (r *Relay) serve(client net.Conn) {
	defer r.dismiss(client)
	target, admitted := r.admit(client)
	if !admitted {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var copying sync.WaitGroup
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		copying.Go(func() {
			_, _ = io.Copy(ends[0], ends[1])
			_, _ = client.Close(), server.Close()
		})
	}
	copying.Wait()
}
