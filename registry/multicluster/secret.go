package multicluster

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/registry"
)

const (
	kindSecret     = "Secret"
	secretSelector = "istio/multiCluster=true"
)

// A secret is what is kept of a remote Secret. It holds credentials, and never leaves the package.
type secret struct {
	created     time.Time
	kubeconfigs map[string][]byte // by cluster ID
}

// Equal implements [registry.Value].
func (s *secret) Equal(other registry.Value) bool {
	o, isSecret := other.(*secret)
	return isSecret && s.created.Equal(o.created) && maps.EqualFunc(s.kubeconfigs, o.kubeconfigs, bytes.Equal)
}

func convertSecret(object *corev1.Secret) (registry.Value, []registry.Problem) {
	return &secret{created: object.CreationTimestamp.Time, kubeconfigs: object.Data}, nil
}

// A plan says which kubeconfig each cluster gets, and what is wrong with each Secret.
type plan struct {
	clusters map[string]claim              // by cluster ID
	problems map[string][]registry.Problem // by Secret name
}

// A claim is one Secret's kubeconfig for one cluster.
type claim struct {
	secret     string
	kubeconfig []byte
	refused    bool
}

// makePlan gives each cluster to the oldest Secret that has a usable kubeconfig for it, else to the
// oldest that names it. No cluster gets an ID that is taken by another source.
func makePlan(secrets map[string]*secret, taken func(id string) bool) plan {
	p := plan{clusters: map[string]claim{}, problems: map[string][]registry.Problem{}}
	oldestFirst := slices.SortedFunc(maps.Keys(secrets), func(a, b string) int {
		return cmp.Or(secrets[a].created.Compare(secrets[b].created), cmp.Compare(a, b))
	})
	for _, name := range oldestFirst {
		kubeconfigs := secrets[name].kubeconfigs
		if len(kubeconfigs) == 0 {
			p.report(name, registry.Warning, "data", "it names no cluster", "store a kubeconfig under the cluster's ID")
		}
		for _, id := range slices.Sorted(maps.Keys(kubeconfigs)) {
			if taken(id) {
				p.report(name, registry.Warning, "data."+id, "the local cluster or another source has this name, so the kubeconfig is not used",
					"if it is meant for another cluster, store it under that cluster's ID")
			} else {
				p.consider(id, claim{secret: name, kubeconfig: kubeconfigs[id]})
			}
		}
	}
	return p
}

func (p plan) consider(id string, c claim) {
	if _, err := parseKubeconfig(c.kubeconfig); err != nil {
		c.refused = true
		p.report(c.secret, registry.Invalid, "data."+id, "the kubeconfig is refused: "+err.Error(),
			"give it a server, certificate-authority-data, and a token or client-certificate-data and client-key-data")
	}
	switch holder, held := p.clusters[id]; {
	case !held, holder.refused && !c.refused:
		p.clusters[id] = c
	case !c.refused:
		p.report(c.secret, registry.Warning, "data."+id, "the older Secret "+holder.secret+" defines this cluster, so the kubeconfig is not used",
			"delete one of the two")
	}
}

func (p plan) report(secret string, severity registry.Severity, field, reason, remedy string) {
	p.problems[secret] = append(p.problems[secret], registry.Problem{Severity: severity, Field: field, Reason: reason, Remedy: remedy})
}
