package gatewaystate

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
)

// KindReview is the Kind of the record of a [Review], which has its account's namespace and name.
const KindReview = "SubjectAccessReview"

// A ServiceAccount names one of the local cluster's.
type ServiceAccount struct{ Namespace, Name string }

// A Review says whether an account may list the Secrets of its own namespace.
type Review struct{ Allowed bool }

// Equal implements [registry.Value].
func (r *Review) Equal(other registry.Value) bool {
	o, ok := other.(*Review)
	return ok && *r == *o
}

// MayListSecrets is Istio's rule for a proxy to get a key by credentialName. Reading it is what asks
// the cluster. Without a cluster there is nobody to ask, and whoever wrote the files has decided.
func (in *Inputs) MayListSecrets(c *incr.Ctx, namespace, account string) (allowed, known bool) {
	if !in.fetching {
		return true, true
	}
	review := in.reviews.Get(c, ServiceAccount{namespace, account})
	return review != nil && review.Allowed, review != nil
}

// Demand is what the graph reads, and [CredentialSource] is to deliver.
type Demand struct {
	Credentials []credential.Name
	Accounts    []ServiceAccount
	Pending     bool // one of the credentials has yet to be delivered
}

// Demand returns what is being read, or has been since the graph's last sweep but one.
func (in *Inputs) Demand() Demand {
	names := slices.Collect(in.cluster.Demand())
	return Demand{
		Credentials: names,
		Accounts:    slices.Collect(in.reviews.Demand()),
		Pending:     slices.ContainsFunc(names, func(name credential.Name) bool { return in.cluster.Peek(name) == nil }),
	}
}

// OnDemand has grown called whenever the demand grows. It must neither block nor use the graph.
func (in *Inputs) OnDemand(grown func()) { in.cluster.OnDemand, in.reviews.OnDemand = grown, grown }
