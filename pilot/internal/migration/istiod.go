package migration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	istiodlease "github.com/fairway-mesh/fairway/pilot/internal/istiod"
	"github.com/fairway-mesh/fairway/registry"
)

// An istiod is one revision of Istio's control plane.
type istiod struct {
	difference.Istiod
	process
	hooks                 hooks
	injectors, validators []string // the names of its webhook configurations

	meshRef  registry.Ref
	mesh     *carriedMesh // nil if it could not be read
	networks bool         // it knows of other networks
	injector *injector    // nil if it has none, or that could not be read
}

func (i *istiod) String() string {
	return fmt.Sprintf("istiod %s in %s", i.Revision, i.Namespace)
}

func (i *istiod) answers(name string) bool {
	return name == i.Revision || slices.Contains(i.Tags, name)
}

func (c *Cluster) istiodAnswers(name string) bool {
	return slices.ContainsFunc(c.istiods, func(i *istiod) bool { return i.answers(name) })
}

// objectName is what Istio's chart calls one of a revision's objects.
func (i *istiod) objectName(base string) string {
	if i.Revision == defaultRevision {
		return base
	}
	return base + "-" + i.Revision
}

func (i *istiod) ref() registry.Ref {
	if i.deployment == nil {
		return i.meshRef
	}
	return refOf("Deployment", &i.deployment.ObjectMeta)
}

// Istiods describes the istiods that were found.
func (c *Cluster) Istiods() []difference.Istiod {
	found := []difference.Istiod{}
	for _, i := range c.istiods {
		found = append(found, i.Istiod)
	}
	return found
}

// findIstiods goes by Deployments and then, for an istiod that runs elsewhere or is hidden from the
// user, by its webhooks, its Leases and its ConfigMap.
func (r *reader) findIstiods(ctx context.Context) {
	for d := range r.deployments {
		if p, found := discoveryProcess(&r.deployments[d]); found && p.isIstiod() {
			labels := p.deployment.Spec.Template.Labels
			i := r.istiod(p.deployment.Namespace, cmp.Or(p.env("REVISION"), labels[revisionLabel]))
			if i.deployment != nil {
				r.gap("Deployment "+p.deployment.Namespace+"/"+p.deployment.Name, fmt.Errorf("it is a second Deployment of %s, and only the first is read", i))
				continue
			}
			i.process, i.Image = p, p.container.Image
		}
	}
	r.assignWebhooks(ctx)
	if !slices.ContainsFunc(r.istiods, func(i *istiod) bool { return i.Namespace == r.namespace }) {
		r.findByTraces(ctx)
	}
	slices.SortFunc(r.istiods, func(a, b *istiod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Revision, b.Revision))
	})
	for _, i := range r.istiods {
		if i.deployment == nil {
			r.gap("The flags and the environment of "+i.String(), errors.New("no Deployment of it was found"))
		} else if len(i.container.EnvFrom) > 0 {
			r.gap("The environment of "+i.String(), errors.New("part of it comes through envFrom"))
		}
		r.readMesh(ctx, i)
		r.readInjector(ctx, i)
	}
}

func (p process) isIstiod() bool {
	labels := p.deployment.Spec.Template.Labels
	return labels[partOfLabel] != "fairway" && (labels["app"] == "istiod" || labels["istio"] == "pilot" || labels["istio"] == "istiod" ||
		strings.Contains(p.container.Image, "pilot") || p.env("PILOT_CERT_PROVIDER") != "")
}

// istiod returns the one of a revision, which it adds if need be.
func (r *reader) istiod(namespace, revision string) *istiod {
	revision = cmp.Or(revision, defaultRevision)
	for _, i := range r.istiods {
		if i.Namespace == namespace && i.Revision == revision {
			return i
		}
	}
	r.istiods = append(r.istiods, &istiod{Istiod: difference.Istiod{Namespace: namespace, Revision: revision}})
	return r.istiods[len(r.istiods)-1]
}

func (r *reader) assignWebhooks(ctx context.Context) {
	for _, c := range r.injectors {
		at := slices.IndexFunc(c.Webhooks, func(w registrationv1.MutatingWebhook) bool {
			return strings.HasSuffix(w.Name, "sidecar-injector.istio.io")
		})
		if at < 0 {
			continue
		}
		if i := r.calledBy(ctx, "MutatingWebhookConfiguration", &c.ObjectMeta, c.Webhooks[at].ClientConfig); i != nil {
			i.injectors, i.hooks = append(i.injectors, c.Name), append(i.hooks, hooksOf(&c)...)
			if tag := c.Labels[tagLabel]; tag != "" && !i.answers(tag) {
				i.Tags = append(i.Tags, tag)
			}
		}
	}
	for _, c := range r.validators {
		at := slices.IndexFunc(c.Webhooks, func(w registrationv1.ValidatingWebhook) bool { return strings.HasSuffix(w.Name, "validation.istio.io") })
		if at < 0 {
			continue
		}
		if i := r.calledBy(ctx, "ValidatingWebhookConfiguration", &c.ObjectMeta, c.Webhooks[at].ClientConfig); i != nil {
			i.validators = append(i.validators, c.Name)
		}
	}
}

// calledBy returns the istiod behind a webhook configuration, or nil for one that is left over.
func (r *reader) calledBy(ctx context.Context, kind string, meta *metav1.ObjectMeta, client registrationv1.WebhookClientConfig) *istiod {
	revision, service := cmp.Or(meta.Labels[revisionLabel], defaultRevision), client.Service
	for _, i := range r.istiods {
		byName := service != nil && i.Namespace == service.Namespace && i.objectName("istiod") == service.Name
		if byName || service == nil && i.Revision == revision {
			return i
		}
	}
	if service == nil {
		return r.istiod(r.namespace, revision)
	}
	known := slices.ContainsFunc(r.istiods, func(i *istiod) bool { return i.Namespace == service.Namespace && i.Revision == revision })
	if !known && r.deploymentsSeen {
		// The Service of an istiod in another cluster has no selector.
		found, err := decode[corev1.Service](r.get("/api/v1").Namespace(service.Namespace).Resource("services").Name(service.Name).Do(ctx))
		if apierrors.IsNotFound(err) || err == nil && len(found.Spec.Selector) > 0 {
			r.leftovers = append(r.leftovers, refOf(kind, meta))
			return nil
		}
	}
	return r.istiod(service.Namespace, revision)
}

// findByTraces looks in the control plane's namespace. A ConfigMap outlasts its istiod, so it counts only
// where no Deployment could be looked for.
func (r *reader) findByTraces(ctx context.Context) {
	err := each(ctx, r, "/apis/coordination.k8s.io/v1/namespaces/"+r.namespace+"/leases", "", func(lease *coordinationv1.Lease) {
		if revision, held := istiodlease.Holder(lease); held {
			r.istiod(r.namespace, revision)
		}
	})
	if err != nil {
		r.Gaps = append(r.Gaps, difference.Gap{What: "Leases, by which an istiod with no Deployment and no webhook is found", Reason: err.Error(), Minor: true})
	}
	if r.deploymentsSeen {
		return
	}
	// If this fails too, the gap about Deployments has said that an istiod may be missed.
	_ = each(ctx, r, "/api/v1/namespaces/"+r.namespace+"/configmaps", revisionLabel, func(c *corev1.ConfigMap) {
		if _, isMesh := c.Data["mesh"]; isMesh && c.Labels[partOfLabel] != "fairway" {
			r.istiod(r.namespace, c.Labels[revisionLabel])
		}
	})
}
