package enrol

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fairway-mesh/fairway/cni/internal/agentapi"
	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/redirect"
)

const (
	lookupAttempts = 6 // 50 ms apart at first, and 1.5 s in all
	labelsTimeout  = 4 * time.Second
)

// Handle answers the plugin.
func (e *Enroller) Handle(ctx context.Context, request agentapi.Request) agentapi.Response {
	var err error
	switch request.Verb {
	case agentapi.List:
		return agentapi.Response{Pods: e.ledger.list()}
	case agentapi.Add:
		began := time.Now()
		err = e.add(ctx, request.Sandbox)
		e.metrics.added(time.Since(began), err)
	case agentapi.Check:
		err = e.check(ctx, request.Sandbox)
	case agentapi.Del:
		err = e.del(ctx, request.Sandbox)
	default:
		return agentapi.Response{Error: fmt.Sprintf("the node agent does not know the verb %q", request.Verb), Permanent: true}
	}
	if err == nil {
		return agentapi.Response{}
	}
	e.Log.Warn("refused the plugin's request", "verb", request.Verb, "pod", request.Namespace+"/"+request.Name, "error", err)
	_, badAnnotation := errors.AsType[*capture.AnnotationError](err)
	return agentapi.Response{Error: err.Error(), Permanent: badAnnotation || errors.Is(err, errHostNetwork)}
}

func (e *Enroller) add(ctx context.Context, request agentapi.Sandbox) error {
	pod, mode, err := e.identify(ctx, request)
	if err != nil {
		return err
	}
	// If the pod is deleted before the cache has seen it, no event will say so.
	defer e.Changed(pod.UID)
	return e.ledger.work(ctx, pod.UID, func(r *record) error {
		if r.wasOutside = mode == member.Outside; r.wasOutside {
			if r.sandbox.is(request.Netns) {
				return nil
			}
			return e.forget(r)
		}
		rules, err := e.redirection(pod, mode)
		if err != nil {
			return err
		}
		if r.sandbox.is(request.Netns) { // a further network of a pod, or the same one again
			r.sandbox.ips = union(r.sandbox.ips, request.IPs)
			return e.capture(ctx, r.sandbox, rules)
		}

		if err := e.forget(r); err != nil {
			return err
		}
		ns, err := request.Netns.Clone()
		if err != nil {
			return err
		}
		r.sandbox = &sandbox{pod: pod, mode: mode, netns: ns, ips: request.IPs}
		if err := e.capture(ctx, r.sandbox, rules); err != nil {
			return errors.Join(err, e.release(r))
		}
		e.Log.Info("captured a new pod", "pod", pod.Namespace+"/"+pod.Name, "mode", mode)
		return nil
	})
}

// capture does every step for a sandbox that has yet to run. It skips none for a pod that is annotated
// already, since the annotation may be from before a reboot.
func (e *Enroller) capture(ctx context.Context, s *sandbox, rules redirect.Redirection) error {
	if err := e.install(s, rules); err != nil {
		return err
	}
	if s.mode == member.Ambient {
		if err := e.handOver(ctx, s); err != nil {
			return err
		}
		if err := e.Pods.Annotate(ctx, s.pod, capture.RedirectionEnabled); err != nil {
			return err
		}
	}
	s.state = agentapi.Captured
	return nil
}

func (e *Enroller) check(ctx context.Context, request agentapi.Sandbox) error {
	pod, mode, err := e.identify(ctx, request)
	if err != nil || mode == member.Outside {
		return err
	}
	rules, err := e.redirection(pod, mode)
	if err != nil {
		return err
	}
	return rules.Check(request.Netns)
}

// del goes by the namespace, since the DEL of a pod's old sandbox may come after the ADD of its new one.
func (e *Enroller) del(ctx context.Context, request agentapi.Sandbox) error {
	uid, found := e.ledger.owner(request.Netns.ID())
	if !found {
		return nil
	}
	return e.ledger.work(ctx, uid, func(r *record) error {
		if !r.sandbox.is(request.Netns) {
			return nil
		}
		return e.forget(r)
	})
}

func (e *Enroller) identify(ctx context.Context, request agentapi.Sandbox) (*member.Pod, member.Mode, error) {
	pod, err := e.lookUp(ctx, request)
	if err != nil {
		return nil, "", err
	}
	mode, err := e.Scope().Mode(pod, func() (map[string]string, error) {
		cached, cacheErr := e.Pods.CachedLabels(pod.Namespace)
		if cached[capture.DataplaneModeLabel] == capture.DataplaneAmbient {
			return cached, nil
		}
		// The label may be only a moment older than the pod. But the API server's absence must not
		// stop the pods of a namespace that was outside the mesh when it was last heard of.
		ctx, cancel := context.WithTimeout(ctx, labelsTimeout)
		defer cancel()
		labels, err := e.Pods.FetchLabels(ctx, pod.Namespace)
		if err != nil && cacheErr == nil {
			return cached, nil
		}
		return labels, err
	})
	return pod, mode, err
}

func (e *Enroller) lookUp(ctx context.Context, request agentapi.Sandbox) (*member.Pod, error) {
	for attempt, pause := 1, 50*time.Millisecond; ; attempt, pause = attempt+1, 2*pause {
		if pod := e.Pods.Cached(request.UID); pod != nil {
			return pod, nil
		}
		pod, err := e.Pods.Fetch(ctx, request.Namespace, request.Name, request.UID)
		if err == nil || attempt == lookupAttempts {
			return pod, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, err
		}
	}
}
