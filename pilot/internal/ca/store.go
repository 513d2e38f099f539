package ca

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A store keeps the CA's Secrets in step. Every replica has one, and they need no leader: all
// compute the same next state, and the API server lets only one of them write it.
type store struct {
	secrets   corev1client.SecretInterface
	namespace string
	overlap   time.Duration
}

// A reading is the outcome of one visit to the Secrets.
type reading struct {
	state *state    // the one in force; nil if that could not be learnt
	due   time.Time // of the rotation's next step, if there is one
	err   error     // why the state may not be following its source
}

// sync brings the stored state as close to the source as is safe now.
func (s *store) sync(ctx context.Context, trustDomain string) reading {
	for {
		result := s.attempt(ctx, trustDomain)
		if !apierrors.IsConflict(result.err) && !apierrors.IsAlreadyExists(result.err) {
			return result
		}
	}
}

// attempt reads from the API server, not a cache, and the state before its source. So whoever
// replaces a state has seen a source at least as new as its author did, and no step is undone.
func (s *store) attempt(ctx context.Context, trustDomain string) reading {
	stored, err := s.get(ctx, StateSecret)
	if err != nil {
		return reading{err: err}
	}
	var current *state
	if stored != nil {
		if current, err = readState(stored); err != nil {
			return reading{err: err}
		}
	}
	secret, err := s.sourceSecret(ctx, current, trustDomain)
	if err != nil {
		return reading{state: current, err: err}
	}
	wanted, err := readSource(secret, time.Now())
	if err != nil {
		return reading{state: current, err: err}
	}
	next, due := current.advance(wanted, time.Now(), s.overlap)
	if !next.equal(current) {
		if err := s.write(ctx, stored, next); err != nil {
			return reading{state: current, err: fmt.Errorf("writing Secret %s/%s: %w", s.namespace, StateSecret, err)}
		}
	}
	return reading{state: next, due: due}
}

// sourceSecret returns the Secret that the CA should come from, creating a root if there is none.
func (s *store) sourceSecret(ctx context.Context, current *state, trustDomain string) (*corev1.Secret, error) {
	if secret, err := s.get(ctx, PluggedInSecret); secret != nil || err != nil {
		return secret, err
	}
	// To delete a Secret and create it again is the usual way to replace it. That must not bring back
	// trust in a self-signed root that it once replaced.
	if current != nil && current.origin == PluggedInSecret {
		return nil, fmt.Errorf("the Secret %s/%s is gone, and its last content stays in use; "+
			"restore it, or delete %s to switch to a self-signed root at once", s.namespace, PluggedInSecret, StateSecret)
	}
	if secret, err := s.get(ctx, SelfSignedSecret); secret != nil || err != nil {
		return secret, err
	}
	secret, err := newSelfSignedSecret(trustDomain, time.Now())
	if err == nil {
		secret, err = s.secrets.Create(ctx, secret, metav1.CreateOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("creating Secret %s/%s: %w", s.namespace, SelfSignedSecret, err)
	}
	return secret, nil
}

// get returns nil for a Secret that does not exist.
func (s *store) get(ctx context.Context, name string) (*corev1.Secret, error) {
	secret, err := s.secrets.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading Secret %s/%s: %w", s.namespace, name, err)
	}
	return secret, nil
}

func (s *store) write(ctx context.Context, stored *corev1.Secret, next *state) error {
	data, err := next.encode()
	if err != nil {
		return err
	}
	if stored == nil {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: StateSecret}, Type: stateType, Data: data}
		_, err = s.secrets.Create(ctx, secret, metav1.CreateOptions{})
		return err
	}
	stored.Data = data
	_, err = s.secrets.Update(ctx, stored, metav1.UpdateOptions{})
	return err
}

func isUnreadable(err error) bool {
	_, ok := errors.AsType[*unreadableError](err)
	return ok
}
