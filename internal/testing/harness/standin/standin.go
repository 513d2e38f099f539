// Package standin takes ztunnel's place in tests. It is not a proxy: it keeps to ZDS and xDS as
// strictly as ztunnel does, listens where ztunnel would, and answers there as an echo backend.
package standin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/ambientapi/zdspb"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// A Hook sees each request before it is acted on, and may block. An error is sent as a refusal.
type Hook func(*zdspb.WorkloadRequest) error

// A Ztunnel is a ZDS client. Anything that would end a real ztunnel or its connection fails the test.
type Ztunnel struct {
	// Stop closes the connection and all listeners.
	Stop func()

	mu        sync.Mutex
	hook      Hook
	proxies   map[string]*proxy
	snapshots int
	ready     bool
}

// Start keeps a connection to a node agent's socket until the test ends.
func Start(t testing.TB, socket string) *Ztunnel {
	z := &Ztunnel{proxies: map[string]*proxy{}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if conn, err := net.DialUnix("unixpacket", nil, &net.UnixAddr{Name: socket}); err == nil {
				if violation := z.converse(ctx, conn); violation != nil {
					t.Errorf("the node agent broke ZDS: %v", violation)
				}
			}
		}
	})
	z.Stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		z.mu.Lock()
		defer z.mu.Unlock()
		z.stopAllBut(nil)
	})
	t.Cleanup(z.Stop)
	return z
}

// SetHook replaces the hook. It may be nil.
func (z *Ztunnel) SetHook(hook Hook) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.hook = hook
}

// Pods returns what has a proxy, by UID.
func (z *Ztunnel) Pods() map[string]*zdspb.WorkloadInfo {
	z.mu.Lock()
	defer z.mu.Unlock()
	pods := map[string]*zdspb.WorkloadInfo{}
	for uid, p := range z.proxies {
		pods[uid] = p.info
	}
	return pods
}

// AwaitPods waits for a finished snapshot, and for exactly these pods to have a proxy.
func (z *Ztunnel) AwaitPods(t testing.TB, uids ...string) {
	t.Helper()
	harness.Eventually(t, "the stand-in's pods", func() error {
		z.mu.Lock()
		defer z.mu.Unlock()
		got, want := slices.Sorted(maps.Keys(z.proxies)), slices.Sorted(slices.Values(uids))
		if !z.ready || !slices.Equal(got, want) {
			return fmt.Errorf("it has %v (snapshot finished: %t), want %v", got, z.ready, want)
		}
		return nil
	})
}

// AwaitSnapshots waits until so many snapshots have been finished in all.
func (z *Ztunnel) AwaitSnapshots(t testing.TB, count int) {
	t.Helper()
	harness.Eventually(t, "a snapshot", func() error {
		z.mu.Lock()
		defer z.mu.Unlock()
		if z.snapshots < count {
			return fmt.Errorf("there have been %d, want %d", z.snapshots, count)
		}
		return nil
	})
}

// converse returns an error only if the agent is at fault. It is free to hang up.
func (z *Ztunnel) converse(ctx context.Context, conn *net.UnixConn) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer func() {
		z.mu.Lock()
		defer z.mu.Unlock()
		z.ready = false
	}()
	send := func(message proto.Message) {
		packet, _ := proto.Marshal(message)
		_, _ = conn.Write(packet) // the next read fails too
	}
	send(&zdspb.ZdsHello{Version: zdspb.Version_V1})
	named := map[string]bool{}
	for {
		packet, ns, err := netns.Receive(conn, make([]byte, 1024))
		if _, hungUp := errors.AsType[*net.OpError](err); hungUp {
			return nil
		}
		var request zdspb.WorkloadRequest
		if err := errors.Join(err, proto.Unmarshal(packet, &request), z.vet(&request, ns)); err != nil {
			ns.Close()
			return fmt.Errorf("%v: %w", &request, err)
		}
		ack := &zdspb.Ack{}
		if err := z.handle(&request, ns, named); err != nil {
			ack.Error = err.Error()
		}
		ns.Close()
		if hasInput(conn) {
			return errors.New("a request came before the last one was acknowledged")
		}
		send(&zdspb.WorkloadResponse{Payload: &zdspb.WorkloadResponse_Ack{Ack: ack}})
	}
}

func (z *Ztunnel) vet(request *zdspb.WorkloadRequest, ns *netns.Namespace) error {
	z.mu.Lock()
	defer z.mu.Unlock()
	add, info := request.GetAdd(), request.GetAdd().GetWorkloadInfo()
	switch {
	case request.GetPayload() == nil:
		return errors.New("it has no payload")
	case (add != nil) != (ns != nil):
		return errors.New("an Add, and nothing else, must carry a descriptor")
	case add != nil && slices.Contains([]string{add.GetUid(), info.GetName(), info.GetNamespace(), info.GetServiceAccount()}, ""):
		return errors.New("it lacks a field")
	case z.ready && (request.GetKeep() != nil || request.GetSnapshotSent() != nil):
		return errors.New("the snapshot is over")
	}
	return nil
}

// handle notes in named the pods that this connection has added or kept.
func (z *Ztunnel) handle(request *zdspb.WorkloadRequest, ns *netns.Namespace, named map[string]bool) error {
	z.mu.Lock()
	hook := z.hook
	z.mu.Unlock()
	if hook != nil {
		if err := hook(request); err != nil {
			return err
		}
	}

	z.mu.Lock()
	defer z.mu.Unlock()
	switch payload := request.GetPayload().(type) {
	case *zdspb.WorkloadRequest_Add:
		uid := payload.Add.GetUid()
		named[uid] = true
		if running := z.proxies[uid]; running != nil && running.netns == ns.ID() {
			return nil
		}
		z.stop(uid)
		started, err := startProxy(payload.Add.GetWorkloadInfo(), ns)
		if err != nil {
			return err
		}
		z.proxies[uid] = started
	case *zdspb.WorkloadRequest_Keep:
		named[payload.Keep.GetUid()] = true
	case *zdspb.WorkloadRequest_Del:
		if delete(named, payload.Del.GetUid()); z.ready {
			z.stop(payload.Del.GetUid())
		}
	case *zdspb.WorkloadRequest_SnapshotSent:
		z.stopAllBut(named)
		z.ready = true
		z.snapshots++
	}
	return nil
}

func (z *Ztunnel) stop(uid string) {
	if running := z.proxies[uid]; running != nil {
		running.stop()
		delete(z.proxies, uid)
	}
}

func (z *Ztunnel) stopAllBut(kept map[string]bool) {
	for uid := range z.proxies {
		if !kept[uid] {
			z.stop(uid)
		}
	}
}
