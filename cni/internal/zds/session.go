package zds

import (
	"context"
	"fmt"
	"net"

	"github.com/fairway-mesh/fairway/internal/ambientapi/zdspb"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

// A session is what one connection has been told. Its own goroutine writes it, under the server's lock.
type session struct {
	delivered    map[string]delivery
	snapshotSent bool
}

// A delivery is a workload that ztunnel has answered for.
type delivery struct {
	workload *Workload
	err      error
}

// A step is one request, and what to record when it is answered.
type step struct {
	request *zdspb.WorkloadRequest
	netns   *netns.Namespace // the step's own, since the workload's may be closed at any moment
	record  func(refusal error)
}

func (s *Server) converse(ctx context.Context, conn *net.UnixConn) error {
	w := newWire(ctx, conn)
	defer w.close()
	if err := w.awaitHello(); err != nil {
		return err
	}
	c := &session{delivered: map[string]delivery{}}
	defer s.join(c)()
	s.log.Info("a ztunnel connected")

	for {
		s.mu.Lock()
		next, err := s.next(c)
		changed := s.changed
		s.mu.Unlock()
		if err != nil {
			return err
		}
		if next == nil {
			if err := w.idle(changed); err != nil {
				return err
			}
			continue
		}
		answer, err := w.exchange(next.request, next.netns)
		next.netns.Close()
		if err != nil {
			return err
		}
		var refusal error
		if answer != "" {
			refusal = fmt.Errorf("ztunnel refused: %s", answer)
			s.log.Warn("ztunnel refused a request", "request", next.request, "error", answer)
		}
		s.update(func() { next.record(refusal) })
	}
}

// next returns a step that brings a session closer to the server's workloads, or nil if it is there.
func (s *Server) next(c *session) (*step, error) {
	for uid := range c.delivered {
		if s.workloads[uid] == nil {
			return c.del(uid), nil
		}
	}
	for uid, w := range s.workloads {
		switch {
		case c.delivered[uid].workload == w:
		case w.Netns != nil && (!c.snapshotSent || c == s.newest()):
			return c.add(w)
		case !c.snapshotSent: // later, a Keep would be fatal to ztunnel
			return c.keep(w), nil
		}
	}
	if !c.snapshotSent {
		return c.endSnapshot(), nil
	}
	return nil, nil
}

func (c *session) add(w *Workload) (*step, error) {
	ns, err := w.Netns.Clone()
	return &step{
		request: &zdspb.WorkloadRequest{Payload: &zdspb.WorkloadRequest_Add{Add: &zdspb.AddWorkload{
			Uid:          w.UID,
			WorkloadInfo: &zdspb.WorkloadInfo{Name: w.Name, Namespace: w.Namespace, ServiceAccount: w.ServiceAccount},
		}}},
		netns:  ns,
		record: func(refusal error) { c.delivered[w.UID] = delivery{w, refusal} },
	}, err
}

func (c *session) keep(w *Workload) *step {
	return &step{
		request: &zdspb.WorkloadRequest{Payload: &zdspb.WorkloadRequest_Keep{Keep: &zdspb.KeepWorkload{Uid: w.UID}}},
		record:  func(refusal error) { c.delivered[w.UID] = delivery{w, refusal} },
	}
}

func (c *session) del(uid string) *step {
	return &step{
		request: &zdspb.WorkloadRequest{Payload: &zdspb.WorkloadRequest_Del{Del: &zdspb.DelWorkload{Uid: uid}}},
		record:  func(error) { delete(c.delivered, uid) },
	}
}

func (c *session) endSnapshot() *step {
	return &step{
		request: &zdspb.WorkloadRequest{Payload: &zdspb.WorkloadRequest_SnapshotSent{SnapshotSent: &zdspb.SnapshotSent{}}},
		record:  func(error) { c.snapshotSent = true },
	}
}
