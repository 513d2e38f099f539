package authn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationv1client "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/ca"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

const recheck = 5 * time.Minute

type verdict = authenticationv1.TokenReviewStatus

// A reviewer is one cluster's answer to any token.
type reviewer func(context.Context) (verdict, error)

func (r reviewer) Create(ctx context.Context, _ *authenticationv1.TokenReview, _ metav1.CreateOptions) (*authenticationv1.TokenReview, error) {
	answer, err := r(ctx)
	return &authenticationv1.TokenReview{Status: answer}, err
}

func vouching(user string, audiences ...string) reviewer {
	return func(context.Context) (verdict, error) {
		return verdict{Authenticated: true, Audiences: audiences, User: authenticationv1.UserInfo{
			Username: user, Extra: map[string]authenticationv1.ExtraValue{podNameExtra: {"cart-1"}, podUIDExtra: {"uid-1"}},
		}}, nil
	}
}

var (
	accepting = vouching("system:serviceaccount:shop:cart", "istio-ca")
	rejecting = reviewer(func(context.Context) (verdict, error) { return verdict{Error: "revoked"}, nil })
	away      = reviewer(func(context.Context) (verdict, error) { return verdict{}, errors.New("no route") })
)

// newAuthenticator takes any certificate as bank/vault's until it expires.
func newAuthenticator(clusters map[string]reviewer) *Authenticator {
	return New(Config{
		LocalCluster: "local", Recheck: recheck, Logger: slog.New(slog.DiscardHandler), Registerer: prometheus.NewRegistry(),
		Reviewer: func(cluster string) (authenticationv1client.TokenReviewInterface, bool) {
			return clusters[cluster], clusters[cluster] != nil
		},
		Verify: func(chain []*x509.Certificate) (ca.Identity, time.Time, error) {
			if !time.Now().Before(chain[0].NotAfter) {
				return ca.Identity{}, time.Time{}, errors.New("too old")
			}
			return ca.Identity{Namespace: "bank", ServiceAccount: "vault"}, chain[0].NotAfter, nil
		},
	})
}

func jwt(lifetime time.Duration) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(lifetime).Unix())) + ".signature"
}

func withToken(ctx context.Context, token, cluster string) context.Context {
	return metadata.NewIncomingContext(ctx, metadata.Pairs("authorization", "Bearer "+token, "clusterid", cluster))
}

func withCertificate(ctx context.Context, lifetime time.Duration) context.Context {
	state := tls.ConnectionState{PeerCertificates: []*x509.Certificate{{NotAfter: time.Now().Add(lifetime)}}}
	return peer.NewContext(ctx, &peer.Peer{Addr: &net.TCPAddr{}, AuthInfo: credentials.TLSInfo{State: state}})
}

// call returns the credential that a handler saw, if it ran.
func call(ctx context.Context, a *Authenticator) (seen proxy.Credential, err error) {
	err = a.Stream(nil, contextStream{ctx: ctx}, nil, func(_ any, stream grpc.ServerStream) error {
		seen, _ = proxy.CredentialFrom(stream.Context())
		return nil
	})
	return seen, err
}

// hold keeps a stream open until it is ended, and returns how long that took.
func hold(ctx context.Context, a *Authenticator) (time.Duration, error) {
	began := time.Now()
	err := a.Stream(nil, contextStream{ctx: ctx}, nil, func(_ any, stream grpc.ServerStream) error {
		<-stream.Context().Done()
		return nil
	})
	return time.Since(began), err
}

func TestCredentialComesFromTheClusterThatVouches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAuthenticator(map[string]reviewer{"local": vouching("system:serviceaccount:here:app", "istio-ca"), "west": accepting})
		inAnHour := time.Unix(time.Now().Add(time.Hour).Unix(), 0)
		for name, c := range map[string]struct {
			ctx  context.Context
			want proxy.Credential
		}{
			"no cluster named": {
				withToken(t.Context(), jwt(time.Hour), ""),
				proxy.Credential{Namespace: "here", ServiceAccount: "app", Cluster: "local", Pod: "cart-1", PodUID: "uid-1", Expires: inAnHour},
			},
			"a remote cluster's token before a certificate": {
				withToken(withCertificate(t.Context(), time.Hour), "opaque", "west"),
				proxy.Credential{Namespace: "shop", ServiceAccount: "cart", Cluster: "west", Pod: "cart-1", PodUID: "uid-1"},
			},
			"a certificate beside an expired token": {
				withToken(withCertificate(t.Context(), time.Hour), jwt(0), ""),
				proxy.Credential{Namespace: "bank", ServiceAccount: "vault", Expires: inAnHour},
			},
		} {
			if got, err := call(c.ctx, a); err != nil || !cmp.Equal(got, c.want) {
				t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
			}
		}
	})
}

func TestRefusedCallsNeverReachTheirHandler(t *testing.T) {
	ctx, token := t.Context(), jwt(time.Hour)
	a := newAuthenticator(map[string]reviewer{
		"local": accepting, "rejecting": rejecting, "away": away,
		"blind to audiences": vouching("system:serviceaccount:shop:cart"),
		"of people":          vouching("admin", "istio-ca"),
		"of odd names":       vouching("system:serviceaccount:shop:cart/sa/x", "istio-ca"),
	})
	for want, c := range map[string]struct {
		ctx  context.Context
		code codes.Code
	}{
		"no bearer token":           {ctx, codes.Unauthenticated},
		"the token expired at":      {withToken(ctx, jwt(-time.Second), ""), codes.Unauthenticated},
		"the limit is 16384":        {withToken(ctx, strings.Repeat("x", maxTokenBytes+1), ""), codes.Unauthenticated},
		"is not part of the mesh":   {withToken(ctx, token, "unknown"), codes.Unauthenticated},
		"refused the token: revoke": {withToken(ctx, token, "rejecting"), codes.Unauthenticated},
		"not for audience istio-ca": {withToken(ctx, token, "blind to audiences"), codes.Unauthenticated},
		`user "admin"`:              {withToken(ctx, token, "of people"), codes.Unauthenticated},
		"not of a service account":  {withToken(ctx, token, "of odd names"), codes.Unauthenticated},
		"is refused: too old":       {withCertificate(ctx, -time.Second), codes.Unauthenticated},
		"could not review":          {withToken(ctx, token, "away"), codes.Unavailable},
	} {
		if seen, err := call(c.ctx, a); seen.Namespace != "" || status.Code(err) != c.code || !strings.Contains(err.Error(), want) {
			t.Errorf("got %+v, %v; want %s with %q", seen, err, c.code, want)
		}
	}
}

func TestStreamEndsWithItsCredential(t *testing.T) {
	token := func(ctx context.Context) context.Context { return withToken(ctx, jwt(time.Hour), "") }
	for name, c := range map[string]struct {
		credential       func(context.Context) context.Context
		later            reviewer
		earliest, latest time.Duration
	}{
		"token expires":              {token, accepting, time.Hour, time.Hour},
		"token is revoked":           {token, rejecting, recheck / 2, recheck},
		"token expires in an outage": {token, away, time.Hour, time.Hour},
		"certificate expires":        {func(ctx context.Context) context.Context { return withCertificate(ctx, time.Hour) }, nil, time.Hour, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			var reviewed atomic.Bool
			a := newAuthenticator(map[string]reviewer{"local": func(ctx context.Context) (verdict, error) {
				if reviewed.Swap(true) {
					return c.later(ctx)
				}
				return accepting(ctx)
			}})
			if lasted, err := hold(c.credential(t.Context()), a); status.Code(err) != codes.Unauthenticated || lasted < c.earliest || lasted > c.latest {
				t.Errorf("%s: ended after %s with %v", name, lasted, err)
			}
		})
	}
}

// A slowCaller takes an hour to send each message.
type slowCaller struct{ grpc.ServerStream }

func (slowCaller) RecvMsg(any) error {
	time.Sleep(time.Hour)
	return nil
}

func TestRequestThatArrivesAfterItsCredentialHasEndedIsNotServed(t *testing.T) {
	for lifetime, want := range map[time.Duration]codes.Code{time.Minute: codes.Unauthenticated, 2 * time.Hour: codes.OK} {
		synctest.Test(t, func(t *testing.T) {
			a := newAuthenticator(map[string]reviewer{"local": accepting})
			var received error
			caller := contextStream{slowCaller{}, withToken(t.Context(), jwt(lifetime), "")}
			err := a.Stream(nil, caller, nil, func(_ any, stream grpc.ServerStream) error {
				received = stream.RecvMsg(nil)
				return received
			})
			if status.Code(received) != want || status.Code(err) != want {
				t.Errorf("with a token for %s the handler got %v and the caller %v; want %s", lifetime, received, err, want)
			}
		})
	}
}

func TestSilentClusterHoldsBoundedReviewsAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reviews atomic.Int32
		a := newAuthenticator(map[string]reviewer{"local": accepting, "silent": func(ctx context.Context) (verdict, error) {
			reviews.Add(1)
			<-ctx.Done()
			return verdict{}, ctx.Err()
		}})
		var callers sync.WaitGroup
		defer callers.Wait()
		for range 2 * reviewsAtOnce {
			callers.Go(func() {
				if _, err := call(withToken(t.Context(), "opaque", "silent"), a); status.Code(err) != codes.Unavailable {
					t.Errorf("got %v, want Unavailable", err)
				}
			})
		}
		synctest.Wait()
		began := time.Now()
		if _, err := call(withToken(t.Context(), "opaque", ""), a); err != nil || time.Since(began) > 0 || reviews.Load() != reviewsAtOnce {
			t.Errorf("a local call took %s (%v), beside %d silent reviews", time.Since(began), err, reviews.Load())
		}
	})
}

func FuzzExpiryOf(f *testing.F) {
	for _, seed := range []string{`{"exp":1}`, `{"exp":1e300}`, `{"exp":-1.5}`, `{"exp":"soon"}`, `[]`, ``} {
		f.Add([]byte(seed))
	}
	tokens := newTokenChecker("local", func(string) (authenticationv1client.TokenReviewInterface, bool) { return rejecting, true })
	f.Fuzz(func(t *testing.T, claims []byte) {
		token := "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".signature"
		if _, err := tokens.check(withToken(t.Context(), token, "")); status.Code(err) != codes.Unauthenticated {
			t.Errorf("claims %q outweigh the review: %v", claims, err)
		}
	})
}
