// Package identity keeps a workload's certificate and trusted roots current.
//
// The roots are those of the root file together with those that the CA sent with the current
// certificate, so trust in a new root arrives by whichever is quicker. A failure never takes away
// what is already held.
package identity

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	securityv1 "istio.io/api/security/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/agent/pemfile"
)

const (
	firstRetry = 250 * time.Millisecond
	maxRetry   = 10 * time.Second
	minRenewal = time.Second // a signer about to expire issues ever shorter certificates
)

// Config sets up a [CertManager].
type Config struct {
	RootFile string
	Lifetime time.Duration // to ask for; zero leaves it to the CA
	Log      *slog.Logger
	Metrics  prometheus.Registerer
}

// Material is what a workload needs for mutual TLS, in PEM. Only Roots is set until the CA has answered.
type Material struct {
	Chain, Key, Roots []byte
	Expires           time.Time
}

// A CertManager holds the current [Material].
type CertManager struct {
	config   Config
	failures prometheus.Counter

	// Owned by Run.
	rootText    []byte // the root file as last read
	rootProblem string // what was last logged about it

	mu        sync.Mutex // Run alone writes, so it reads without locking
	fileRoots pemfile.Roots
	issued    certificate
	changed   chan struct{}
}

// NewCertManager reads the root file, without which the CA could not be recognised.
func NewCertManager(config Config) (*CertManager, error) {
	m := &CertManager{config: config, changed: make(chan struct{})}
	if _, err := m.reloadRoots(); err != nil {
		return nil, err
	}
	metrics := promauto.With(config.Metrics)
	m.failures = metrics.NewCounter(prometheus.CounterOpts{
		Name: "fairway_agent_certificate_failures_total",
		Help: "Requests for a workload certificate that failed.",
	})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "fairway_agent_certificate_expiry_timestamp_seconds",
		Help: "When the workload certificate expires; 0 while there is none.",
	}, func() float64 {
		material, _ := m.Current()
		return float64(max(0, material.Expires.Unix()))
	})
	return m, nil
}

// Current returns the material, and a channel that is closed when it has been replaced.
func (m *CertManager) Current() (Material, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Material{
		Chain:   m.issued.chain,
		Key:     m.issued.key,
		Roots:   m.fileRoots.Union(m.issued.roots).PEM(),
		Expires: m.issued.expires,
	}, m.changed
}

// Await waits until there is a certificate. It reports false once ctx has ended.
func (m *CertManager) Await(ctx context.Context) bool {
	for ctx.Err() == nil {
		material, changed := m.Current()
		if material.Chain != nil {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// Roots returns the roots that are trusted now.
func (m *CertManager) Roots() *x509.CertPool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fileRoots.Union(m.issued.roots).Pool()
}

// Run gets a certificate and renews it, at about half of its life and whenever the root file
// changes, until ctx ends.
func (m *CertManager) Run(ctx context.Context, ca securityv1.IstioCertificateServiceClient) error {
	var due time.Time // by the wall clock, which unlike a timer runs on while a machine is suspended
	retry := firstRetry
	for ctx.Err() == nil {
		if m.rootsChanged() || !time.Now().Before(due) {
			wait, err := m.renew(ctx, ca)
			if err == nil {
				retry = firstRetry
			} else if ctx.Err() == nil {
				wait, retry = jitter(retry), min(2*retry, maxRetry)
				m.failures.Inc()
				m.config.Log.Warn("cannot get a workload certificate", "error", err, "retryIn", wait)
			}
			due = time.Now().Add(wait).Round(0)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(due), pemfile.PollInterval)):
		}
	}
	return nil
}

// renew replaces the certificate and returns how long to keep the new one.
func (m *CertManager) renew(ctx context.Context, ca securityv1.IstioCertificateServiceClient) (time.Duration, error) {
	issued, err := request(ctx, ca, m.config.Lifetime)
	if err != nil {
		return 0, err
	}
	m.publish(m.fileRoots, issued)
	m.config.Log.Info("got a workload certificate", "identity", issued.identity, "expires", issued.expires)
	// Counted from now, because the start is backdated by more than a short certificate's life.
	return max(jitter(time.Until(issued.expires)/2), minRenewal), nil
}

// rootsChanged reloads the root file, and logs each problem with it once.
func (m *CertManager) rootsChanged() bool {
	changed, err := m.reloadRoots()
	if changed {
		m.config.Log.Info("trusted roots changed", "file", m.config.RootFile)
	}
	if err == nil {
		m.rootProblem = ""
	} else if err.Error() != m.rootProblem {
		m.rootProblem = err.Error()
		m.config.Log.Warn("keeping the last good roots", "error", err)
	}
	return changed
}

func (m *CertManager) reloadRoots() (changed bool, err error) {
	text, err := pemfile.Read(m.config.RootFile)
	if err != nil {
		return false, fmt.Errorf("read the mesh's roots: %w", err)
	}
	if m.rootText != nil && bytes.Equal(text, m.rootText) {
		return false, nil
	}
	roots, err := pemfile.ParseRoots(text)
	if err != nil {
		return false, fmt.Errorf("read the mesh's roots: %s: %w", m.config.RootFile, err)
	}
	m.rootText = text
	if roots.Equal(m.fileRoots) {
		return false, nil
	}
	m.publish(roots, m.issued)
	return true, nil
}

func (m *CertManager) publish(fileRoots pemfile.Roots, issued certificate) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fileRoots, m.issued = fileRoots, issued
	close(m.changed)
	m.changed = make(chan struct{})
}

// jitter takes up to a fifth off, so that pods which started together drift apart.
func jitter(d time.Duration) time.Duration {
	return d - time.Duration(rand.Float64()*float64(d)/5)
}
