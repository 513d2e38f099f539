package secretsource

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

// allowedFor is how long an account stays entitled before the cluster is asked again.
const allowedFor = 45 * time.Second

func refOfAccount(account gatewaystate.ServiceAccount) registry.Ref {
	return registry.Ref{Source: gatewaystate.CredentialSource, Kind: gatewaystate.KindReview, Namespace: account.Namespace, Name: account.Name}
}

// followAccount asks again and again, since nothing tells of a change in what is authorized. A failure
// leaves the last answer, and a refusal is soon asked about again: somebody is probably mending it.
func (s *Source) followAccount(ctx context.Context, account gatewaystate.ServiceAccount) {
	for retry := firstRetry; ; retry = min(2*retry, maxRetry) {
		allowed, err := s.review(ctx, account)
		if ctx.Err() != nil {
			return
		}
		s.setFault(refOfAccount(account), err)
		if err == nil {
			s.sink.Apply(registry.Record{Ref: refOfAccount(account), Value: &gatewaystate.Review{Allowed: allowed}})
		}
		pause := retry
		if allowed {
			pause, retry = allowedFor, firstRetry
		}
		sleep(ctx, wait.Jitter(pause, 1.0/3))
	}
}

func (s *Source) review(ctx context.Context, account gatewaystate.ServiceAccount) (allowed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Without the account's groups, as istiod asks.
	review, err := s.config.Reviews.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + account.Namespace + ":" + account.Name,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: account.Namespace, Verb: "list", Resource: "secrets"},
	}}, metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	return review.Status.Allowed, nil
}
