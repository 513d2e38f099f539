package enrol

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/fairway-mesh/fairway/cni/internal/agentapi"
	"github.com/fairway-mesh/fairway/cni/internal/cluster"
	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/cni/internal/procscan"
	"github.com/fairway-mesh/fairway/internal/capture"
)

const workers = 4

var (
	errCacheBehind   = errors.New("the cache has yet to catch up with the API server")
	errNotHandedOver = errors.New("it gets its rules once a ztunnel has taken it")
)

// Run keeps running pods as their labels say, and cleans up after the others, until ctx ends. What
// fails is tried again without limit.
func (e *Enroller) Run(ctx context.Context) {
	context.AfterFunc(ctx, e.queue.ShutDown)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for uid, ended := e.queue.Get(); !ended && ctx.Err() == nil; uid, ended = e.queue.Get() {
				e.process(ctx, uid)
				e.queue.Done(uid)
			}
		})
	}
	running.Wait()
}

// ReconcileAll looks at every pod once. Afterwards the ZDS server knows each that a ztunnel should serve.
func (e *Enroller) ReconcileAll(ctx context.Context) {
	for _, pod := range e.Pods.AllCached() {
		e.process(ctx, pod.UID)
	}
}

func (e *Enroller) process(ctx context.Context, uid string) {
	ctx, cancel := context.WithTimeout(ctx, agentapi.Timeout)
	defer cancel()
	err := e.ledger.work(ctx, uid, func(r *record) error {
		err := e.reconcile(ctx, uid, r)
		if s := r.sandbox; s != nil && !errors.Is(err, errCacheBehind) {
			// Between two sandboxes, and on its way out, a pod has no namespace.
			if err != nil && !errors.Is(err, procscan.ErrNotFound) && (s.problem == nil || s.problem.Error() != err.Error()) {
				e.Log.Warn("cannot settle a pod, and will keep trying", "pod", s.pod.Namespace+"/"+s.pod.Name, "error", err)
			}
			s.problem = err
		}
		return err
	})
	if err != nil {
		e.queue.AddRateLimited(uid)
	} else {
		e.queue.Forget(uid)
	}
}

func (e *Enroller) reconcile(ctx context.Context, uid string, r *record) error {
	pod := e.Pods.Cached(uid)
	if pod == nil {
		return e.vanished(ctx, r)
	}
	if pod.Finished() {
		r.wasOutside = false
		return e.forget(r)
	}
	mode, err := e.cachedMode(r, pod)
	if err != nil {
		return err
	}
	if s := r.sandbox; s != nil && s.mode == member.Sidecar && s.netns != nil {
		mode = member.Sidecar // a running sidecar needs its rules, whatever the metadata now says
	}
	captured := r.sandbox != nil && r.sandbox.mode != mode
	annotated := mode != member.Ambient && pod.Annotations[capture.RedirectionAnnotation] != "" && !e.OtherAgent()
	if captured || annotated {
		if err := e.withdraw(ctx, r, pod, mode); err != nil {
			return err
		}
	}
	if mode == member.Outside {
		r.wasOutside = true
		return nil
	}
	if r.sandbox == nil {
		if len(pod.IPs()) == 0 {
			return nil // it has not started: an ADD or a status update will follow
		}
		r.sandbox = &sandbox{mode: mode}
	}
	r.sandbox.pod = pod
	return e.maintain(ctx, r)
}

func (e *Enroller) cachedMode(r *record, pod *member.Pod) (member.Mode, error) {
	return e.runningMode(r, pod, func() (map[string]string, error) { return e.Pods.CachedLabels(pod.Namespace) })
}

// runningMode is the mode of a pod that has its sandbox. It stays with the agent whose rules it runs with.
func (e *Enroller) runningMode(r *record, pod *member.Pod, labels func() (map[string]string, error)) (member.Mode, error) {
	scope := e.Scope()
	if r.sandbox != nil && r.sandbox.enrolled {
		scope.IstioCNI = member.IstioCNIAbsent
		return scope.Mode(pod, labels)
	}
	mode, err := scope.Mode(pod, labels)
	if mode == member.Sidecar && pod.InjectedByIstiod() && pod.Running() { // so it has passed Istio's check of its rules
		return member.Outside, nil
	}
	return mode, err
}

// vanished handles a pod that the cache lacks: one that was deleted, or one that is too new.
func (e *Enroller) vanished(ctx context.Context, r *record) error {
	r.wasOutside = false
	if r.sandbox == nil {
		return nil
	}
	pod := r.sandbox.pod
	switch _, err := e.Pods.Fetch(ctx, pod.Namespace, pod.Name, pod.UID); {
	case errors.Is(err, cluster.ErrGone):
		return e.forget(r)
	case err != nil:
		return err
	}
	return errCacheBehind
}

// withdraw undoes a mode that, by the cache, a pod no longer has.
func (e *Enroller) withdraw(ctx context.Context, r *record, cached *member.Pod, mode member.Mode) error {
	pod, err := e.Pods.Fetch(ctx, cached.Namespace, cached.Name, cached.UID)
	if err != nil {
		return err
	}
	current, err := e.runningMode(r, pod, func() (map[string]string, error) { return e.Pods.FetchLabels(ctx, pod.Namespace) })
	if err != nil {
		return err
	}
	if current != mode && mode != member.Sidecar {
		return errCacheBehind
	}
	// The annotation goes first: clients send through the tunnel for as long as they see it.
	if mode != member.Ambient && pod.Annotations[capture.RedirectionAnnotation] != "" && !e.OtherAgent() {
		if err := e.Pods.Annotate(ctx, pod, ""); err != nil {
			return err
		}
	}
	if r.sandbox == nil || r.sandbox.mode == mode {
		return nil
	}
	e.Log.Info("releasing a pod", "pod", pod.Namespace+"/"+pod.Name, "mode", r.sandbox.mode)
	return e.release(r)
}

// maintain does whichever steps a running mesh pod lacks.
func (e *Enroller) maintain(ctx context.Context, r *record) error {
	if err := e.locate(r); err != nil {
		return err
	}
	s := r.sandbox
	err := e.repair(r)
	if errors.Is(err, errNotHandedOver) {
		if err = e.handOver(ctx, s); err == nil {
			err = e.repair(r)
		}
	}
	if err != nil {
		return err
	}
	if s.mode == member.Ambient {
		ztunnelErr := e.handOver(ctx, s)
		annotation := s.pod.Annotations[capture.RedirectionAnnotation]
		want := capture.RedirectionEnabled
		// A proxy that a ztunnel ran for the pod before the agent restarted is still serving.
		if ztunnelErr != nil && (s.late || annotation != capture.RedirectionEnabled) {
			want = capture.RedirectionPending
		}
		var annotateErr error
		if annotation != want {
			// Waiting for ztunnel may have used up the time.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), agentapi.Timeout)
			defer cancel()
			annotateErr = e.Pods.Annotate(ctx, s.pod, want)
		}
		if err := errors.Join(ztunnelErr, annotateErr); err != nil {
			return err
		}
	}
	s.state = agentapi.Captured
	return nil
}

// locate makes sure that the record holds the namespace that the pod runs in now.
func (e *Enroller) locate(r *record) error {
	if s := r.sandbox; s.netns != nil {
		if inUse, err := s.refresh(); inUse || err != nil {
			return err
		}
		if err := e.forget(r); err != nil {
			return err
		}
		r.sandbox = &sandbox{pod: s.pod, mode: s.mode}
	}
	processes, err := procscan.Scan(e.ProcDir)
	if err != nil {
		return err
	}
	s := r.sandbox
	s.netns, s.ips, err = processes.Find(s.pod.UID, s.pod.IPs())
	return err
}

// repair gives a running pod the rules that it should have. An ambient pod gets its first ones only after
// ztunnel listens in it, or it would lose its traffic.
func (e *Enroller) repair(r *record) error {
	s := r.sandbox
	rules, planErr := e.redirection(s.pod, s.mode)
	present, err := rules.Present(s.netns)
	s.enrolled = s.enrolled || present
	switch {
	case err != nil:
		return err
	case slices.Contains(e.HostNetworks, s.netns.ID()):
		return errHostNetwork
	case s.mode == member.Ambient && !s.enrolled && !s.handedOver:
		s.state = agentapi.Waiting
		return errNotHandedOver
	case s.mode == member.Sidecar && present: // the proxy keeps the settings it started with, so the rules do
		return nil
	case s.mode == member.Sidecar && planErr != nil:
		return planErr
	}
	if err := e.install(s, rules); err != nil || present {
		return err
	}
	cause := causeMissed
	if r.wasOutside {
		cause = causeRelabelled
	}
	s.late, r.wasOutside = true, false
	e.metrics.late.WithLabelValues(cause).Inc()
	e.Log.Info("captured a running pod", "pod", s.pod.Namespace+"/"+s.pod.Name, "mode", s.mode, "cause", cause)
	if planErr != nil {
		e.Log.Warn("ignoring a running pod's bad annotation", "pod", s.pod.Namespace+"/"+s.pod.Name, "error", planErr)
	}
	return nil
}
