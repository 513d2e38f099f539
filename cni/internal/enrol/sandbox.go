package enrol

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/cni/internal/agentapi"
	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/cni/internal/zds"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
	"github.com/fairway-mesh/fairway/internal/podnet/redirect"
)

var (
	errHostNetwork = errors.New("its network namespace is the node's own, which never gets a pod's rules")
	errOtherAgent  = errors.New("another node agent, such as istio-cni, has ztunnel's socket on this node")
)

// A sandbox is a mesh pod's current network namespace.
type sandbox struct {
	pod   *member.Pod
	mode  member.Mode
	netns *netns.Namespace // nil until it is found
	ips   []netip.Addr

	state      agentapi.State
	problem    error
	enrolled   bool // it has, or has had, this agent's rules
	handedOver bool // a ztunnel has acknowledged it
	late       bool // it was already running when it got its rules
}

func (s *sandbox) status() agentapi.PodStatus {
	status := agentapi.PodStatus{
		Namespace: s.pod.Namespace, Name: s.pod.Name, UID: s.pod.UID,
		Mode: s.mode, State: cmp.Or(s.state, agentapi.Unknown), IPs: s.ips,
	}
	if s.problem != nil {
		status.Problem = s.problem.Error()
	}
	return status
}

func (s *sandbox) is(ns *netns.Namespace) bool {
	return s != nil && s.netns != nil && s.netns.ID() == ns.ID()
}

// refresh finds out which of the pod's addresses the namespace has, and reports whether it is still in
// use. The agent's descriptor keeps a namespace alive after the runtime has torn it down.
func (s *sandbox) refresh() (inUse bool, err error) {
	held, err := s.netns.Held(union(s.ips, s.pod.IPs()))
	if len(held) > 0 {
		s.ips = held
	}
	return len(held) > 0 || len(s.ips) == 0, err
}

func union(a, b []netip.Addr) []netip.Addr {
	return slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(a, b)), netip.Addr.Compare))
}

func (s *sandbox) workload() zds.Workload {
	return zds.Workload{
		UID: s.pod.UID, Name: s.pod.Name, Namespace: s.pod.Namespace,
		ServiceAccount: cmp.Or(s.pod.Spec.ServiceAccount, "default"), Netns: s.netns,
	}
}

// redirection returns the rules that a pod asks for. An ambient pod's are usable despite an error.
func (e *Enroller) redirection(pod *member.Pod, mode member.Mode) (redirect.Redirection, error) {
	if mode == member.Sidecar {
		plan, err := member.SidecarPlan(pod)
		return redirect.Sidecar(plan), err
	}
	plan, err := capture.ParseAmbient(pod.Annotations, e.DNS)
	return redirect.Ambient(plan), err
}

// install writes the pod's rules, which needs neither ztunnel nor the API server. It exempts the kubelet's
// probes at once, or the kubelet would restart a running pod that is only waiting for ztunnel.
func (e *Enroller) install(s *sandbox, rules redirect.Redirection) error {
	s.state = agentapi.Unknown
	if slices.Contains(e.HostNetworks, s.netns.ID()) {
		return errHostNetwork
	}
	s.enrolled = true
	if err := rules.Install(s.netns); err != nil {
		return err
	}
	s.state = agentapi.Pending
	if s.mode == member.Ambient {
		return e.Probes.Assign(s.pod.UID, s.ips)
	}
	return nil
}

func (e *Enroller) handOver(ctx context.Context, s *sandbox) error {
	if s.handedOver {
		return nil
	}
	err := e.Ztunnel.Add(ctx, s.workload())
	s.handedOver = err == nil
	if errors.Is(err, zds.ErrNoZtunnel) && e.OtherAgent() {
		return errOtherAgent
	}
	return err
}

// forget drops a sandbox that is being destroyed. Its rules stay, and end with the namespace.
func (e *Enroller) forget(r *record) error {
	s := r.sandbox
	if s == nil {
		return nil
	}
	if s.mode == member.Ambient {
		e.Ztunnel.Remove(s.pod.UID)
		s.handedOver = false
		if err := e.Probes.Assign(s.pod.UID, nil); err != nil {
			return err
		}
	}
	s.netns.Close()
	r.sandbox = nil
	return nil
}

// release removes the rules of a sandbox that may keep running, and then forgets it. One that never had
// them is not touched: istio-cni's rules need the same return route.
func (e *Enroller) release(r *record) error {
	if s := r.sandbox; s != nil && s.netns != nil && s.enrolled && !slices.Contains(e.HostNetworks, s.netns.ID()) {
		rules, _ := e.redirection(s.pod, s.mode) // any plan of the mode will do
		if err := rules.Remove(s.netns); err != nil {
			return err
		}
	}
	return e.forget(r)
}
