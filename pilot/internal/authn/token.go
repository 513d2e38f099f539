package authn

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationv1client "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

const (
	audience      = "istio-ca"
	clusterHeader = "clusterid"
	podNameExtra  = "authentication.kubernetes.io/pod-name"
	podUIDExtra   = "authentication.kubernetes.io/pod-uid"

	maxTokenBytes = 16 << 10
	// reviewsAtOnce holds per cluster, so that one that has gone silent delays only its own callers.
	reviewsAtOnce = 64
	reviewTimeout = 10 * time.Second
)

// A tokenChecker has each token reviewed by the cluster that its bearer claims to be from.
type tokenChecker struct {
	local    string
	reviewer func(cluster string) (authenticationv1client.TokenReviewInterface, bool)

	mu    sync.Mutex
	slots map[string]*semaphore.Weighted // by cluster; only known ones get an entry
}

func newTokenChecker(local string, reviewer func(string) (authenticationv1client.TokenReviewInterface, bool)) *tokenChecker {
	return &tokenChecker{local: local, reviewer: reviewer, slots: map[string]*semaphore.Weighted{}}
}

func (c *tokenChecker) check(ctx context.Context) (proxy.Credential, error) {
	scheme, token, _ := strings.Cut(header(ctx, "authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return refused("no bearer token was sent: use a service account token for audience %s", audience)
	}
	if len(token) > maxTokenBytes {
		return refused("the token has %d bytes, and the limit is %d", len(token), maxTokenBytes)
	}
	// The API server would allow it another minute.
	expires := expiryOf(token)
	if !expires.IsZero() && !time.Now().Before(expires) {
		return refused("the token expired at %s", expires.UTC().Format(time.RFC3339))
	}

	cluster := cmp.Or(header(ctx, clusterHeader), c.local)
	client, known := c.reviewer(cluster)
	if !known {
		return refused("cluster %.100q, named by header %s, is not part of the mesh", cluster, clusterHeader)
	}
	review, err := c.review(ctx, cluster, client, token)
	switch {
	case err != nil:
		return proxy.Credential{}, status.Errorf(codes.Unavailable, "cluster %s could not review the token: %v", cluster, err)
	case !review.Authenticated:
		return refused("cluster %s refused the token: %s", cluster, cmp.Or(review.Error, "no reason given"))
	case !slices.Contains(review.Audiences, audience):
		return refused("the token is not for audience %s", audience)
	}

	name, isAccount := strings.CutPrefix(review.User.Username, "system:serviceaccount:")
	namespace, account, _ := strings.Cut(name, ":")
	if !isAccount || namespace == "" || account == "" || strings.ContainsAny(namespace+account, ":/") {
		return refused("the token is that of user %q, not of a service account", review.User.Username)
	}
	return proxy.Credential{
		Namespace:      namespace,
		ServiceAccount: account,
		Cluster:        cluster,
		Pod:            first(review.User.Extra[podNameExtra]),
		PodUID:         first(review.User.Extra[podUIDExtra]),
		Expires:        expires,
	}, nil
}

// review queues callers in order of arrival, for as long as they care to wait.
func (c *tokenChecker) review(
	ctx context.Context, cluster string, client authenticationv1client.TokenReviewInterface, token string,
) (*authenticationv1.TokenReviewStatus, error) {
	slots := c.slotsOf(cluster)
	if err := slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer slots.Release(1)

	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	review, err := client.Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{audience}},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return &review.Status, nil
}

func (c *tokenChecker) slotsOf(cluster string) *semaphore.Weighted {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots[cluster] == nil {
		c.slots[cluster] = semaphore.NewWeighted(reviewsAtOnce)
	}
	return c.slots[cluster]
}

// expiryOf reads a JWT's expiry, which a review does not report, and is zero if there is none. It
// checks no signature: the claim can only shorten what the review grants.
func expiryOf(token string) time.Time {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	var claims struct {
		Expiry float64 `json:"exp"`
	}
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Expiry == 0 {
		return time.Time{}
	}
	return time.Unix(int64(claims.Expiry), 0)
}

func refused(format string, args ...any) (proxy.Credential, error) {
	return proxy.Credential{}, status.Errorf(codes.Unauthenticated, format, args...)
}

func header(ctx context.Context, name string) string {
	return first(metadata.ValueFromIncomingContext(ctx, name))
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}
