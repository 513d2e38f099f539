package cli

import (
	"context"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/deploy"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
)

// deploy returns what becomes of a mesh once its files are applied. If that adds anything it is another mesh,
// so that nothing made up is among the findings.
func (f *inspectorFlags) deploy(ctx context.Context, m *mesh.Mesh, config *meshconfig.Config, self revision.Identity, records []registry.Record) (*inspect.Deployment, error) {
	if f.offline.workloads == nil {
		return nil, nil
	}
	d, options := &inspect.Deployment{Mesh: m, Revision: self}, deploy.Options{RootNamespace: config.RootNamespace, Domain: f.offline.domain, Revision: self}
	if !f.readsCluster() {
		d.Assumed = append(d.Assumed, "The files have every workload, route and policy that matters.")
	}
	if f.offline.meshConfig == "" {
		d.Assumed, options.TrustDomain = append(d.Assumed, "The mesh config is the default: --meshConfig names another."), config.TrustDomains()[0]
	}
	added := deploy.Apply(records, options)
	d.Guesses = added.Guesses
	if len(added.Records) == 0 {
		return d, nil
	}
	d.Mesh = mesh.New(config, mesh.Options{LocalCluster: offlineCluster, Domain: f.offline.domain, Revision: self, FetchesCredentials: f.readsCluster()})
	d.Mesh.Apply(feed.Batch{Records: records})
	d.Mesh.Apply(feed.Batch{Records: added.Records, Ready: true})
	if f.readsCluster() {
		return d, f.readCredentials(ctx, d.Mesh)
	}
	return d, nil
}
