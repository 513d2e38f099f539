package discovery

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/ca"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/istiod"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/secretsource"
)

// addGatewaySources adds what gateways need of the cluster besides its configuration.
func (s *server) addGatewaySources() error {
	if s.cluster == nil {
		return nil
	}
	for _, name := range []string{gatewaystate.CredentialSource, istiod.SourceName} {
		if err := s.checkSourceName(name); err != nil {
			return err
		}
	}
	leases, err := coordinationv1client.NewForConfig(s.cluster)
	if err != nil {
		return err
	}
	s.feed.Add(istiod.Source{Leases: leases.Leases(s.IstiodNamespace)}, feed.Policy{})
	return s.addCredentials()
}

func (s *server) addCredentials() error {
	core, err := corev1client.NewForConfig(s.cluster)
	if err != nil {
		return err
	}
	authorization, err := authorizationv1client.NewForConfig(s.cluster)
	if err != nil {
		return err
	}
	config := secretsource.Config{Core: core, Reviews: authorization.SubjectAccessReviews(), Demand: s.mesh.Demand}
	for _, name := range []string{ca.PluggedInSecret, ca.SelfSignedSecret, ca.StateSecret} {
		config.Signing = append(config.Signing, credential.Name{Kind: credential.KindSecret, Namespace: s.Namespace, Name: name})
	}
	source, fetched := secretsource.New(config), make(chan struct{})
	s.feed.Add(source, feed.Policy{})
	s.gates = append(s.gates, fetched)
	s.tasks = append(s.tasks, func(ctx context.Context) error {
		// Each mesh config has inputs of its own.
		current := func(_ *incr.Ctx, state *mesh.State) *gatewaystate.Inputs { return state.Gateways }
		defer mesh.Follow(s.mesh, current, func(inputs *gatewaystate.Inputs) {
			inputs.OnDemand(source.Wake)
			source.Wake()
		})()
		if await(ctx, s.mesh.Ready()) {
			s.awaitCredentials(ctx)
			close(fetched)
		}
		<-ctx.Done()
		return nil
	})
	return nil
}

// awaitCredentials is bounded, since the rest of the mesh can do without them.
func (s *server) awaitCredentials(ctx context.Context) {
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, optionalSourceWait, true, func(context.Context) (bool, error) {
		return !s.mesh.Demand().Pending, nil
	})
	if err != nil && ctx.Err() == nil {
		s.log.Warn("going on without some Secrets or ConfigMaps, which have not been read yet", "waited", optionalSourceWait)
	}
}
