// Package ca is the mesh's certificate authority. It loads a CA from Secrets in Istio's layouts,
// follows their changes without breaking trust, and signs for workloads and for the control plane.
//
// Three things always hold. The signer's root is among the published ones. No leaf outlasts its
// chain. A Secret that cannot be read is never written.
package ca

import (
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

var errNotReady = errors.New("the CA has not been loaded yet")

// Config configures an [Authority].
type Config struct {
	Client    corev1client.SecretsGetter
	Namespace string // the control plane's own
	Mesh      Mesh

	// Overlap is how long a new root is trusted before it signs, and an old one after it has
	// stopped. Every workload must renew its certificate within that time.
	Overlap time.Duration

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Mesh is the part of the mesh configuration that bears on trust.
type Mesh struct {
	TrustDomain        string
	TrustDomainAliases []string
	ExtraRoots         []*x509.Certificate // trusted besides the CA's own
}

func (m Mesh) hasDomain(domain string) bool {
	return domain == m.TrustDomain || slices.Contains(m.TrustDomainAliases, domain)
}

// An Authority is one replica's view of the CA. Its methods are safe for concurrent use.
type Authority struct {
	store  store
	logger *slog.Logger
	ready  chan struct{}

	mu      sync.Mutex // serializes the writers of current
	current atomic.Pointer[snapshot]
}

// A snapshot is everything that one request reads, so that it never mixes two states.
type snapshot struct {
	mesh     Mesh
	signer   *signer // nil until ready
	ownRoots []*x509.Certificate
	rotating bool
	health   error

	roots        *Bundle
	rootsChanged chan struct{}
}

// New returns an authority that has nothing to sign with until [Authority.Run] has loaded it.
func New(config Config) *Authority {
	a := &Authority{
		store:  store{secrets: config.Client.Secrets(config.Namespace), namespace: config.Namespace, overlap: config.Overlap},
		logger: config.Logger,
		ready:  make(chan struct{}),
	}
	a.current.Store(&snapshot{health: errNotReady, roots: newBundle(), rootsChanged: make(chan struct{})})
	a.SetMesh(config.Mesh)
	config.Registerer.MustRegister(newCollector(a))
	return a
}

// Ready is closed once the authority can sign.
func (a *Authority) Ready() <-chan struct{} { return a.ready }

// Health says why the authority is not following its Secrets, or is nil. Once ready, it goes on
// signing with what it has either way.
func (a *Authority) Health() error { return a.current.Load().health }

// Roots returns all that the mesh should trust, and a channel that is closed when that set changes.
// The set is not complete before the authority is ready.
func (a *Authority) Roots() (roots *Bundle, changed <-chan struct{}) {
	current := a.current.Load()
	return current.roots, current.rootsChanged
}

// OwnRoots returns the CA's own among the [Authority.Roots], without the mesh config's.
func (a *Authority) OwnRoots() *Bundle { return newBundle(a.current.Load().ownRoots) }

// SetMesh applies a new mesh configuration.
func (a *Authority) SetMesh(mesh Mesh) {
	a.update(func(next *snapshot) { next.mesh = mesh })
}

// Verify checks the chain that a TLS client presented, leaf first, against the present roots. It
// returns the client's identity and the time at which the chain stops proving it.
func (a *Authority) Verify(presented []*x509.Certificate) (Identity, time.Time, error) {
	current, leaf := a.current.Load(), presented[0]
	chain, err := longestLivedChain(presented, current.roots, x509.ExtKeyUsageClientAuth, time.Now())
	if err != nil {
		return Identity{}, time.Time{}, err
	}
	if leaf.IsCA || len(leaf.URIs) != 1 {
		return Identity{}, time.Time{}, errors.New("it is not a workload's certificate, with exactly one URI name")
	}
	identity, err := ParseIdentity(leaf.URIs[0].String())
	if err != nil {
		return Identity{}, time.Time{}, err
	}
	if !current.mesh.hasDomain(identity.TrustDomain) {
		return Identity{}, time.Time{}, fmt.Errorf("%s is outside the trust domain %s and its aliases", identity, current.mesh.TrustDomain)
	}
	return identity, earliestExpiry(chain), nil
}

func (a *Authority) update(edit func(next *snapshot)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	previous := a.current.Load()
	next := *previous
	edit(&next)
	if roots := newBundle(next.ownRoots, next.mesh.ExtraRoots); roots.pem != previous.roots.pem {
		next.roots, next.rootsChanged = roots, make(chan struct{})
		defer close(previous.rootsChanged)
	}
	a.current.Store(&next)
}
