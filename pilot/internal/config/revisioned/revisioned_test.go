package revisioned_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/config/revisioned"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

const objects = `
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: routes, namespace: shop, labels: {istio.io/rev: %[1]q}}
spec: {hosts: [db.test], http: [{route: [{destination: {host: db.test}}]}]}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: db, namespace: shop, labels: {istio.io/rev: %[1]q}}
spec: {hosts: [db.test], ports: [{name: http, number: 80, protocol: HTTP}], resolution: DNS}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: strict, namespace: shop, labels: {istio.io/rev: %[1]q}}
spec: {mtls: {mode: STRICT}}`

// One mesh sees the same objects relabelled, since each must leave the indexes that it was in.
func TestALabelDecidesWhetherAnObjectAppliesAndIsReported(t *testing.T) {
	const domain = "cluster.local"
	self := revision.Identity{Revision: "canary", Tags: []string{"prod"}}
	m := mesh.New(meshconfig.Default("root", domain), mesh.Options{LocalCluster: "west", Domain: domain, Revision: self})
	for _, step := range []struct {
		label, istiod string
		applies       bool
		reports       int
		reason        string
	}{
		{applies: true},
		{label: "1-24", reports: 3, reason: "applies nowhere"},
		{label: "1-24", istiod: "1-24", reports: 1, reason: "revision canary do not enforce this policy"},
		{label: "canary", applies: true},
		{label: "default", reports: 3, reason: "applies nowhere"},
		{label: "prod", applies: true},
	} {
		path := harness.WriteFile(t, "objects.yaml", fmt.Sprintf(objects, step.label))
		records, err := files.Load(files.Options{Path: path, Domain: domain, Kinds: revisioned.Kinds(mesh.Kinds(domain), self)})
		harness.Must(t, err)
		installed := &revision.Installed{Istiods: []revision.Identity{{Revision: cmp.Or(step.istiod, "other")}}}
		m.Apply(feed.Batch{Records: append(records, registry.Record{Ref: registry.Ref{Source: revision.SourceName}, Value: installed}), Ready: true})

		m.Read(func(c *incr.Ctx, s *mesh.State) {
			routes, hosts := configstore.All[virtualservice.Spec](c, s.Store).Len(), s.Registry.Hostnames(c, "shop").Len()
			if (routes == 1) != step.applies || (hosts == 1) != step.applies {
				t.Errorf("%+v: %d VirtualServices and %d hosts apply", step, routes, hosts)
			}
		})
		problems := m.Problems()
		for ref, list := range problems {
			if len(list) != 1 || !strings.Contains(list[0].Reason, step.reason) {
				t.Errorf("%+v: %s has %v", step, ref, list)
			}
		}
		if len(problems) != step.reports {
			t.Errorf("%+v: got %v", step, problems)
		}
	}
}
