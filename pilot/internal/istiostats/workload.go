package istiostats

import (
	"cmp"
	"crypto/x509/pkix"
	"strings"

	"github.com/fairway-mesh/fairway/registry"
)

// A Workload is one end of a request, as its labels name it. Replicas have equal ones.
type Workload struct {
	Name, Namespace                     string
	App, Version                        string
	CanonicalService, CanonicalRevision string
	Cluster                             string
}

// WorkloadOf describes the workload of some name, which is that of its Deployment if it has one.
func WorkloadOf(cluster, namespace, name string, labels registry.Labels) Workload {
	return Workload{
		Name: name, Namespace: namespace, Cluster: cluster,
		App:               cmp.Or(labels["app"], labels["app.kubernetes.io/name"]),
		Version:           cmp.Or(labels["version"], labels["app.kubernetes.io/version"]),
		CanonicalService:  CanonicalService(labels, name),
		CanonicalRevision: CanonicalRevision(labels, ""),
	}
}

// CanonicalService returns the name that all versions of a workload share, or otherwise if its labels give none.
func CanonicalService(labels registry.Labels, otherwise string) string {
	return cmp.Or(labels["service.istio.io/canonical-name"], labels["app.kubernetes.io/name"], labels["app"], otherwise)
}

// CanonicalRevision returns a workload's version, or otherwise if its labels give none.
func CanonicalRevision(labels registry.Labels, otherwise string) string {
	return cmp.Or(labels["service.istio.io/canonical-revision"], labels["app.kubernetes.io/version"], labels["version"], otherwise)
}

func (w *Workload) fields() []*string {
	return []*string{&w.Name, &w.Namespace, &w.App, &w.Version, &w.CanonicalService, &w.CanonicalRevision, &w.Cluster}
}

const workloadSeparator = "~"

// String packs the workload into a text that needs no escaping in a certificate's subject.
func (w Workload) String() string {
	fields := w.fields()
	for _, field := range fields {
		*field = clean(*field)
	}
	return pack(fields, workloadSeparator)
}

func parseWorkload(text string) (w Workload, ok bool) {
	ok = unpack(strings.Split(text, workloadSeparator), w.fields())
	return w, ok
}

// Subject returns the subject of the workload's certificate. It is how a server learns who calls it:
// unlike a header it covers TCP, and the caller cannot choose it.
//
// Envoy tries a policy's principal on the subject if the URI does not match. So a subject has no
// slash and ends as no identity does, or "*east" would admit every workload of the cluster us-east.
func (w Workload) Subject() pkix.Name {
	return pkix.Name{OrganizationalUnit: []string{w.String() + workloadSeparator}}
}

// A Peer is a workload with its identity.
type Peer struct {
	Workload
	Principal string // empty without mutual TLS
}

// AsEndpoint packs a server. It has its principal only if that is the one that a tunnel to it requires.
func (p Peer) AsEndpoint() string {
	if p.Principal == "" {
		return p.String()
	}
	return p.String() + principalSeparator + strings.ReplaceAll(p.Principal, " ", "_")
}

const principalSeparator = "="

func parseEndpoint(text string) (p Peer, ok bool) {
	text, p.Principal, _ = strings.Cut(text, principalSeparator)
	p.Workload, ok = parseWorkload(text)
	return p, ok
}

// PeerOf reads a certificate's URI, and its subject in the form of RFC 2253. Of one that another
// CA has issued, it learns no more than the namespace.
func PeerOf(uri, subject string) Peer {
	if !strings.HasPrefix(uri, "spiffe://") {
		return Peer{}
	}
	peer := Peer{Principal: uri}
	if path := strings.Split(uri, "/"); len(path) == 7 && path[3] == "ns" {
		peer.Namespace = path[4]
	}
	if packed, found := strings.CutPrefix(subject, "OU="); found {
		if w, ok := parseWorkload(packed); ok && w.Namespace == peer.Namespace {
			peer.Workload = w
		}
	}
	return peer
}

// maxFieldBytes is the length of the longest Kubernetes name.
const maxFieldBytes = 253

// clean leaves Kubernetes' names and label values as they are. Those of other registries can be anything.
func clean(text string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("-_.:*@", r) {
			return r
		}
		return '_'
	}, text[:min(len(text), maxFieldBytes)])
}
