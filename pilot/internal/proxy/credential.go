package proxy

import (
	"context"
	"time"
)

// A Credential is what a caller has proved about itself, by token or by mesh certificate.
type Credential struct {
	Namespace      string
	ServiceAccount string
	Cluster        string    // the cluster that vouched for a token; empty for a certificate
	Pod, PodUID    string    // the pod that a token is bound to, if any
	Expires        time.Time // zero if it never does
}

type credentialKey struct{}

// WithCredential marks ctx as that of an authenticated call.
func WithCredential(ctx context.Context, c Credential) context.Context {
	return context.WithValue(ctx, credentialKey{}, c)
}

// CredentialFrom returns the caller's credential. A call on the plaintext port has none.
func CredentialFrom(ctx context.Context) (Credential, bool) {
	c, ok := ctx.Value(credentialKey{}).(Credential)
	return c, ok
}
