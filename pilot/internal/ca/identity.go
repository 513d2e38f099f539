package ca

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/spiffe/go-spiffe/v2/spiffeid"
)

// An Identity is a workload's SPIFFE ID, in the one form that Istio uses.
type Identity struct {
	TrustDomain    string
	Namespace      string
	ServiceAccount string
}

// ParseIdentity reads "spiffe://<trust domain>/ns/<namespace>/sa/<service account>".
func ParseIdentity(text string) (Identity, error) {
	id, err := spiffeid.FromString(text)
	if err != nil {
		return Identity{}, fmt.Errorf("%.200q is not a SPIFFE ID: %w", text, err)
	}
	parts := strings.Split(id.Path(), "/")
	if len(parts) != 5 || parts[1] != "ns" || parts[3] != "sa" {
		return Identity{}, fmt.Errorf("%.200q is not of the form spiffe://<trust domain>/ns/<namespace>/sa/<account>", text)
	}
	return Identity{TrustDomain: id.TrustDomain().Name(), Namespace: parts[2], ServiceAccount: parts[4]}, nil
}

// String returns the form that [ParseIdentity] reads.
func (i Identity) String() string { return i.url().String() }

func (i Identity) url() *url.URL {
	return &url.URL{Scheme: "spiffe", Host: i.TrustDomain, Path: "/ns/" + i.Namespace + "/sa/" + i.ServiceAccount}
}
