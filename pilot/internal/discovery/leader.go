package discovery

import (
	"context"

	"k8s.io/client-go/dynamic"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/controller/entrystatus"
	"github.com/fairway-mesh/fairway/pilot/internal/controller/namespace"
	"github.com/fairway-mesh/fairway/pilot/internal/leader"
)

// addControllers adds those that every leader runs.
func (s *server) addControllers() error {
	if s.cluster == nil {
		return nil
	}
	core, err := corev1client.NewForConfig(s.cluster)
	if err != nil {
		return err
	}
	custom, err := dynamic.NewForConfig(s.cluster)
	if err != nil {
		return err
	}
	s.controllers = append(s.controllers,
		namespace.New(namespace.Config{
			Client: core, ConfigMap: s.Security.RootCertConfigMap, Home: s.Namespace, Roots: s.roots, Logger: s.log, Registerer: s.metrics,
			OwnRoots: func() string { return s.authority.OwnRoots().PEM() }, Owners: s.followOwners,
		}),
		entrystatus.New(entrystatus.Config{Client: custom, Cluster: s.ClusterID, Mesh: s.mesh, Owners: s.followOwners, Logger: s.log, Registerer: s.metrics}),
		s.newServiceStatus(custom),
	)
	return nil
}

func (s *server) roots() (pem string, changed <-chan struct{}) {
	roots, changed := s.authority.Roots()
	return roots.PEM(), changed
}

// addElection runs the controllers whenever this replica leads.
func (s *server) addElection() error {
	if s.cluster == nil {
		return nil
	}
	leases, err := coordinationv1client.NewForConfig(s.cluster)
	if err != nil {
		return err
	}
	s.elector, err = leader.New(leader.Config{Client: leases, Namespace: s.Namespace, Timings: s.Security.Lease, Logger: s.log, Registerer: s.metrics})
	if err != nil {
		return err
	}
	changed := s.config.Subscribe()
	s.tasks = append(s.tasks, func(ctx context.Context) error {
		// A replica that could not do the work yet must not keep the Lease from one that can.
		if !await(ctx, s.authority.Ready(), s.mesh.Ready()) {
			return nil
		}
		return controller.Manager{Elector: s.elector, Controllers: s.controllers, Scope: s.scope, Changed: changed}.Run(ctx)
	})
	return nil
}

func (s *server) scope() controller.Scope {
	return controller.Scope{Selectors: s.config.Current().DiscoverySelectors, ConfigMap: s.Security.RootCertConfigMap, Revision: s.Revision.Revision}
}
