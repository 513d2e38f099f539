// Package authn finds out who is calling the TLS port, from a Kubernetes service account token or a
// mesh certificate. Its interceptor lets no call through without a [proxy.Credential] in the
// context, and no stream outlive that credential. What a caller may then do is not decided here.
package authn

import (
	"context"
	"crypto/x509"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	authenticationv1client "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/ca"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// Config configures an [Authenticator].
type Config struct {
	// LocalCluster is the ID of the cluster that vouches for a caller who names none.
	LocalCluster string
	// Reviewer returns a client for one cluster of the mesh, or false for an unknown ID. The client
	// should have no rate limit: reviews are bounded by how many are under way instead.
	Reviewer func(cluster string) (authenticationv1client.TokenReviewInterface, bool)
	// Verify checks a client's certificate chain, as [ca.Authority.Verify] does.
	Verify func(chain []*x509.Certificate) (ca.Identity, time.Time, error)
	// Recheck is about how often a stream's credential is checked again, in case it was revoked.
	Recheck time.Duration

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// An Authenticator provides the gRPC interceptor of the TLS port, on which every method is a stream.
type Authenticator struct {
	config   Config
	tokens   *tokenChecker
	failures *prometheus.CounterVec
}

// New returns an authenticator.
func New(config Config) *Authenticator {
	return &Authenticator{
		config: config,
		tokens: newTokenChecker(config.LocalCluster, config.Reviewer),
		failures: promauto.With(config.Registerer).NewCounterVec(prometheus.CounterOpts{
			Name: "fairway_authentication_failures_total",
			Help: "Calls refused or ended for want of a credential, by gRPC status code.",
		}, []string{"code"}),
	}
}

// Stream is a [grpc.StreamServerInterceptor]. It takes a token or a mesh certificate. When that
// expires or is revoked, it cancels the stream's context with a status error as the cause, and the
// handler must then return.
func (a *Authenticator) Stream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	credential, check, err := a.authenticate(stream.Context())
	if err != nil {
		return a.refuse(stream.Context(), err)
	}
	ctx, cancel := context.WithCancelCause(proxy.WithCredential(stream.Context(), credential))
	defer cancel(nil)
	guard := guard{expires: credential.Expires, check: check, interval: a.config.Recheck, end: cancel}
	defer guard.start(ctx)()

	err = handler(server, contextStream{stream, ctx})
	if cause := context.Cause(ctx); status.Code(cause) == codes.Unauthenticated {
		return a.refuse(ctx, cause)
	}
	return err
}

// A checker establishes the credential of the call that ctx belongs to. Its errors are statuses:
// Unauthenticated is a verdict, and any other means that none could be reached.
type checker func(ctx context.Context) (proxy.Credential, error)

// authenticate prefers the token, which also names the pod, and returns the check that passed.
func (a *Authenticator) authenticate(ctx context.Context) (proxy.Credential, checker, error) {
	credential, tokenErr := a.tokens.check(ctx)
	if tokenErr == nil || len(clientChain(ctx)) == 0 {
		return credential, a.tokens.check, tokenErr
	}
	credential, err := a.checkCertificate(ctx)
	if err != nil {
		err = status.Errorf(status.Code(tokenErr), "%s; %s", status.Convert(err).Message(), status.Convert(tokenErr).Message())
	}
	return credential, a.checkCertificate, err
}

// checkCertificate runs for each call, not each handshake, because a connection or a resumed TLS
// session can outlast both the certificate and its root.
func (a *Authenticator) checkCertificate(ctx context.Context) (proxy.Credential, error) {
	identity, expires, err := a.config.Verify(clientChain(ctx))
	if err != nil {
		return proxy.Credential{}, status.Errorf(codes.Unauthenticated, "the client certificate is refused: %v", err)
	}
	return proxy.Credential{Namespace: identity.Namespace, ServiceAccount: identity.ServiceAccount, Expires: expires}, nil
}

func clientChain(ctx context.Context) []*x509.Certificate {
	if caller, ok := peer.FromContext(ctx); ok {
		if info, ok := caller.AuthInfo.(credentials.TLSInfo); ok {
			return info.State.PeerCertificates
		}
	}
	return nil
}

func (a *Authenticator) refuse(ctx context.Context, err error) error {
	a.failures.WithLabelValues(status.Code(err).String()).Inc()
	logger := a.config.Logger
	if caller, ok := peer.FromContext(ctx); ok {
		logger = logger.With("peer", caller.Addr.String())
	}
	logger.Info("caller not authenticated", "reason", status.Convert(err).Message())
	return err
}

type contextStream struct {
	grpc.ServerStream
	ctx context.Context //nolint:containedctx // gRPC has no other way to replace a stream's context
}

func (s contextStream) Context() context.Context { return s.ctx }

// RecvMsg withholds a message that came after the credential had ended, since the wait for it does
// not heed the new context. Else a caller could open a call now and have a certificate signed later.
func (s contextStream) RecvMsg(message any) error {
	err := s.ServerStream.RecvMsg(message)
	if cause := context.Cause(s.ctx); status.Code(cause) == codes.Unauthenticated {
		return cause
	}
	return err
}
