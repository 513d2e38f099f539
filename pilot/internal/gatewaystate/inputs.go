package gatewaystate

import (
	"cmp"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
)

// CredentialSource is the Source of the cluster's Secrets and ConfigMaps.
const CredentialSource = "credentials"

// Istiod is the value of a record that exists for as long as an istiod runs in the cluster.
type Istiod struct{}

// Equal implements [registry.Value].
func (*Istiod) Equal(other registry.Value) bool {
	_, ok := other.(*Istiod)
	return ok
}

// Inputs are what gateways depend on besides configuration and services.
type Inputs struct {
	Waypoints *Waypoints

	// Revisioned says that a label can give this control plane a Gateway of a running istiod's class.
	Revisioned bool

	fetching           bool
	cluster, fromFiles *incr.Table[credential.Name, *credential.Value]
	reviews            *incr.Table[ServiceAccount, *Review]
	istiod             *incr.Table[struct{}, registry.Ref]
}

// NewInputs returns empty inputs. Fetching says that [CredentialSource] will deliver a value for
// all that is in [Inputs.Demand], even if only to say that there is no such object.
func NewInputs(g *incr.Graph, fetching bool) *Inputs {
	return &Inputs{
		Waypoints: newWaypoints(g),
		fetching:  fetching,
		cluster:   incr.NewTable[credential.Name, *credential.Value](g),
		fromFiles: incr.NewTable[credential.Name, *credential.Value](g),
		reviews:   incr.NewTable[ServiceAccount, *Review](g),
		istiod:    incr.NewTable[struct{}, registry.Ref](g),
	}
}

// Put takes in a record, and ignores those that are not for it.
func (in *Inputs) Put(ref registry.Ref, value registry.Value) {
	in.Waypoints.put(ref, value)
	switch v := value.(type) {
	case *Istiod:
		in.istiod.Set(struct{}{}, ref)
	case *Review:
		in.reviews.Set(ServiceAccount{ref.Namespace, ref.Name}, v)
	case nil:
		if ref.Source == CredentialSource && ref.Kind == KindReview {
			in.reviews.Set(ServiceAccount{ref.Namespace, ref.Name}, nil)
		}
		if in.istiod.Peek(struct{}{}) == ref {
			in.istiod.Set(struct{}{}, registry.Ref{})
		}
		in.putCredential(ref, nil)
	case *credential.Value:
		in.putCredential(ref, v)
	}
}

func (in *Inputs) putCredential(ref registry.Ref, value *credential.Value) {
	table := in.fromFiles
	if ref.Source == CredentialSource {
		table = in.cluster
	}
	table.Set(credential.Name{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}, value)
}

var notInFiles = credential.Absent("it does not exist")

// Credential returns what an object holds, or nil while it is still being fetched. Reading it is
// what asks for it. The cluster's object outranks a file's.
func (in *Inputs) Credential(c *incr.Ctx, name credential.Name) *credential.Value {
	if !in.fetching {
		return cmp.Or(in.fromFiles.Get(c, name), notInFiles)
	}
	value := in.cluster.Get(c, name)
	if value != nil && value.Absent {
		return cmp.Or(in.fromFiles.Get(c, name), value)
	}
	return value
}

// Serves reports whether Fairway answers for the GatewayClasses of a controller.
func (in *Inputs) Serves(c *incr.Ctx, controller gatewayv1.GatewayController) bool {
	return controller == FairwayController || IsIstios(controller) && (in.Revisioned || !in.IstiodRuns(c))
}

// IstiodRuns reports whether an istiod answers for Istio's classes.
func (in *Inputs) IstiodRuns(c *incr.Ctx) bool { return in.istiod.Get(c, struct{}{}) != registry.Ref{} }
