package controller

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

const (
	// DefaultConfigMap is where Istio's workloads look for the mesh's roots.
	DefaultConfigMap = "istio-ca-root-cert"

	defaultLease = "fairway-leader"
)

// A Scope is the work that one leader answers for. It is fixed for a term.
type Scope struct {
	Selectors meshconfig.Selectors // the namespaces to work in
	ConfigMap string               // the name under which they get the roots
	Revision  string               // empty for none
}

// Lease names the Lease of this scope. Replicas with different work must not share one, or the
// loser's part would never be done.
func (s Scope) Lease() string {
	lease := defaultLease
	if s.Revision != "" && s.Revision != revision.Default {
		lease += "-rev-" + s.Revision
	}
	if len(s.Selectors) == 0 && s.ConfigMap == DefaultConfigMap {
		return lease
	}
	selectors := make([]string, len(s.Selectors))
	for i, selector := range s.Selectors {
		selectors[i] = selector.String()
	}
	slices.Sort(selectors)
	sum := sha256.Sum256([]byte(s.ConfigMap + "\n" + strings.Join(slices.Compact(selectors), "\n")))
	return fmt.Sprintf("%s-%x", lease, sum[:5])
}
