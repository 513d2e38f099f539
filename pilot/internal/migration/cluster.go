// Package migration reads what a cluster's istiods are set up to do, says what Fairway would do
// otherwise, and plans the move. It only gets and lists.
//
// It goes by what is stored in the cluster and asks no control plane, so it needs no port forwarding.
// Whatever it cannot read becomes a [difference.Gap], and is never taken for absent.
package migration

import (
	"context"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/registry"
)

// A Cluster is one reading of a cluster.
type Cluster struct {
	Gaps []difference.Gap
	// Unreadable are the built-in kinds of the registry that the user may not list and watch.
	Unreadable []string

	istiods  []*istiod
	fairways []*fairway
	// leftovers are Istio's webhook configurations that call an istiod which is gone.
	leftovers []registry.Ref

	// Whether every Deployment, and every injection webhook, could be listed.
	deploymentsSeen, injectorsSeen bool

	version    string
	namespaces map[string]registry.Labels
	workloads  []*workload
	objects    []object
	ingresses  ingresses
	nodes      nodeAgents
}

// A reader fills in a Cluster.
type reader struct {
	*Cluster
	client    rest.Interface
	namespace string // where to look if all namespaces cannot be listed

	deployments []appsv1.Deployment
	injectors   []registrationv1.MutatingWebhookConfiguration
	validators  []registrationv1.ValidatingWebhookConfiguration
}

// Read reads a cluster. It fails only if not even the namespaces can be listed.
func Read(ctx context.Context, config *rest.Config, namespace string) (*Cluster, error) {
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	r := &reader{Cluster: &Cluster{namespaces: map[string]registry.Labels{}}, client: core.RESTClient(), namespace: namespace}
	err = each(ctx, r, "/api/v1/namespaces", "", func(n *metav1.PartialObjectMetadata) { r.namespaces[n.Name] = n.Labels })
	if err != nil {
		return nil, err
	}
	if info, err := get[version.Info](ctx, r, "/version"); err == nil {
		r.version = info.GitVersion
	}
	r.probeRegistry(ctx)
	r.readWorkloads(ctx)
	r.readWebhooks(ctx)
	r.findIstiods(ctx)
	r.findFairways(ctx)
	r.readNodeAgents(ctx)
	r.readObjects(ctx)
	r.readIngresses(ctx)
	r.noteRemoteClusters(ctx)
	return r.Cluster, ctx.Err()
}

func (r *reader) gap(what string, err error) {
	gap := difference.Gap{What: what, Reason: err.Error()}
	if !slices.Contains(r.Gaps, gap) {
		r.Gaps = append(r.Gaps, gap)
	}
}

// probeRegistry finds the kinds that the mesh can be worked out without, if it must.
func (r *reader) probeRegistry(ctx context.Context) {
	for _, kind := range []struct{ name, path, what string }{
		{registry.KindPod, "/api/v1/pods", "Pods, and so their labels, annotations and sidecars"},
		{registry.KindEndpointSlice, "/apis/discovery.k8s.io/v1/endpointslices", "EndpointSlices, and so which subsets are empty"},
		{registry.KindNode, "/api/v1/nodes", "Nodes, and so endpoints' localities"},
	} {
		if err := r.get(kind.path).Param("limit", "1").Do(ctx).Error(); err != nil {
			r.Unreadable = append(r.Unreadable, kind.name)
			r.Gaps = append(r.Gaps, difference.Gap{What: kind.what, Reason: err.Error(), Minor: kind.name != registry.KindPod})
		}
	}
}

// noteRemoteClusters asks for the Secrets' metadata alone.
func (r *reader) noteRemoteClusters(ctx context.Context) {
	const what = "Remote clusters"
	for _, namespace := range r.istiodNamespaces() {
		request := r.get("/api/v1/namespaces/"+namespace+"/secrets").Param("labelSelector", "istio/multiCluster=true").
			SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
		secrets, err := decode[metav1.PartialObjectMetadataList](request.Do(ctx))
		if err != nil {
			r.Gaps = append(r.Gaps, difference.Gap{What: what + ", if there are any", Reason: err.Error(), Minor: true})
			continue
		}
		for _, secret := range secrets.Items {
			r.Gaps = append(r.Gaps, difference.Gap{
				What: what + " of Secret " + namespace + "/" + secret.Name, Reason: "only this cluster is read: check each of those too", Minor: true,
			})
		}
	}
}

func (c *Cluster) istiodNamespaces() (namespaces []string) {
	for _, i := range c.istiods {
		namespaces = append(namespaces, i.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

func refOf(kind string, meta *metav1.ObjectMeta) registry.Ref {
	return registry.Ref{Kind: kind, Namespace: meta.Namespace, Name: meta.Name}
}
