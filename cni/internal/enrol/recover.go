package enrol

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/cni/internal/procscan"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/redirect"
)

// Recover takes over from an earlier agent. Afterwards the ZDS server knows every pod that a ztunnel
// should go on serving, and each of them that could be found has had its rules checked.
func (e *Enroller) Recover(ctx context.Context) error {
	processes, err := procscan.Scan(e.ProcDir)
	if err != nil {
		return fmt.Errorf("reading the node's processes: %w", err)
	}
	exempted, err := e.Probes.Pods()
	if err != nil {
		return err
	}
	for _, pod := range e.Pods.AllCached() {
		if pod.Finished() || pod.Spec.HostNetwork {
			continue
		}
		err := e.ledger.work(ctx, pod.UID, func(r *record) error {
			err := e.recoverPod(r, pod, processes, exempted[pod.UID])
			if r.sandbox != nil && r.sandbox.mode == member.Ambient {
				e.Ztunnel.Put(new(r.sandbox.workload()))
				delete(exempted, pod.UID)
			}
			return err
		})
		if ctx.Err() != nil {
			return ctx.Err() // what is left in exempted may still be running
		}
		if err != nil {
			e.Log.Info("cannot take over a pod yet", "pod", pod.Namespace+"/"+pod.Name, "error", err)
		}
	}
	for uid := range exempted {
		if err := e.Probes.Assign(uid, nil); err != nil {
			return err
		}
	}
	return nil
}

func (e *Enroller) recoverPod(r *record, pod *member.Pod, processes procscan.Index, exempted []netip.Addr) error {
	// The kubelet reports an address some time after ADD, but the probe set has it from the start.
	ips := union(pod.IPs(), exempted)
	mode, err := e.cachedMode(r, pod)
	if err != nil || len(ips) == 0 {
		return err
	}
	s := &sandbox{pod: pod, mode: mode, enrolled: mode == member.Ambient && len(exempted) > 0}
	s.netns, s.ips, err = processes.Find(pod.UID, ips)
	if mode != member.Outside {
		if r.sandbox = s; err != nil {
			return err
		}
		return e.repair(r)
	}
	if err != nil {
		return nil
	}
	// It may have an earlier agent's rules. Run releases it if it lost its label meanwhile.
	rules := redirect.Ambient(capture.AmbientPlan{})
	s.mode = member.Ambient
	if pod.InjectedByIstiod() {
		s.mode, rules = member.Sidecar, redirect.Sidecar(capture.SidecarPlan{})
	}
	if s.enrolled, err = rules.Present(s.netns); s.enrolled {
		r.sandbox = s
	} else {
		s.netns.Close()
	}
	return err
}
