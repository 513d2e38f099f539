// Package secret turns the Secrets and ConfigMaps that configuration names into SDS resources, and
// decides which proxy may have them.
package secret

import (
	"cmp"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
)

// rootsSuffix ends the name of a Secret that holds the CA certificates for another.
const rootsSuffix = "-cacert"

// A Ref names one SDS resource: a certificate with its key, or some roots. It is comparable, and the
// zero Ref names nothing.
type Ref struct {
	Name    string // on the wire
	sources intern.List[credential.Name]
	roots   bool
	// istio is set for Istio's APIs. Their sources are in the proxy's own namespace, and the first
	// that exists is used. The Gateway API's have been permitted already, and all of them are used.
	istio bool
}

// Pair returns the certificate and key of a Secret that a Gateway may refer to.
func Pair(name credential.Name) Ref {
	return Ref{Name: "kubernetes-gateway://" + name.Namespace + "/" + name.Name, sources: intern.Of([]credential.Name{name})}
}

// Roots returns the CA certificates of some objects that a Gateway or a policy may refer to.
func Roots(names []credential.Name) Ref {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = strings.ToLower(name.Kind) + "://" + name.Namespace + "/" + name.Name
	}
	return Ref{Name: strings.Join(parts, ","), sources: intern.Of(names), roots: true}
}

// istioPair returns the certificate and key of a credentialName.
func istioPair(name string) Ref {
	return Ref{Name: "kubernetes://" + name, sources: ownSecrets(name), istio: true}
}

// istioRoots returns the CA certificates of a credentialName.
func istioRoots(name string) Ref {
	name = strings.TrimSuffix(name, rootsSuffix)
	return Ref{Name: "kubernetes://" + name + rootsSuffix, sources: ownSecrets(name+rootsSuffix, name), roots: true, istio: true}
}

func ownSecrets(names ...string) intern.List[credential.Name] {
	sources := make([]credential.Name, len(names))
	for i, name := range names {
		sources[i] = credential.Name{Kind: credential.KindSecret, Name: name}
	}
	return intern.Of(sources)
}

// Client is what a DestinationRule's TLS settings name. Either may be zero.
type Client struct{ Pair, Roots Ref }

// OfClient returns the secrets of some settings, which may be nil.
func OfClient(tls *networking.ClientTLSSettings) (c Client) {
	mutual := tls.GetMode() == networking.ClientTLSSettings_MUTUAL
	if !mutual && tls.GetMode() != networking.ClientTLSSettings_SIMPLE {
		return c
	}
	if mutual && tls.GetCredentialName() != "" {
		c.Pair = istioPair(tls.GetCredentialName())
	}
	roots := cmp.Or(tls.GetCaCertCredentialName(), tls.GetCredentialName())
	if roots != "" && !tls.GetInsecureSkipVerify().GetValue() {
		c.Roots = istioRoots(roots)
	}
	return c
}

// Refs returns those that are not zero.
func (c Client) Refs() (refs []Ref) {
	for _, ref := range []Ref{c.Pair, c.Roots} {
		if ref != (Ref{}) {
			refs = append(refs, ref)
		}
	}
	return refs
}
