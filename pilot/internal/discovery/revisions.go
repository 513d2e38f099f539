package discovery

import (
	"fmt"

	registrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/revisioned"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

// kinds returns the custom resources as this revision reads them.
func (s *server) kinds() []kinds.Kind { return revisioned.Kinds(mesh.Kinds(s.Domain), s.Revision) }

// addRevisions follows which other control planes the cluster has.
func (s *server) addRevisions() error {
	if s.cluster == nil {
		return nil
	}
	if err := s.checkSourceName(revision.SourceName); err != nil {
		return err
	}
	client, err := registrationclient.NewForConfig(s.cluster)
	if err != nil {
		return err
	}
	s.feed.Add(revision.Source{Webhooks: client.MutatingWebhookConfigurations()}, feed.Policy{})
	return nil
}

func (s *server) followOwners(changed func(revision.Owners)) (stop func()) {
	return mesh.Follow(s.mesh, func(c *incr.Ctx, state *mesh.State) revision.Owners { return state.Owners(c) }, changed)
}

func (s *server) strandedNamespaces() (faults []string) {
	var stranded []revision.Stranded
	s.mesh.Read(func(c *incr.Ctx, state *mesh.State) { stranded = state.Store.Revisions.Stranded(c) })
	for _, n := range stranded {
		faults = append(faults, fmt.Sprintf("namespace %s is labelled for the revision %q, which no installed control plane answers to, "+
			"so its pods get no sidecar: relabel it, or add the name to revisionTags", n.Namespace, n.Asks))
	}
	return faults
}
