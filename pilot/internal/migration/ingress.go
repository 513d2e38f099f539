package migration

import (
	"cmp"
	"context"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/registry"
)

// ingresses are Kubernetes' own, which istiod serves through a gateway.
type ingresses struct {
	all          []ingress
	istioClasses []string
}

type ingress struct {
	ref               registry.Ref
	annotation, class string
}

func (r *reader) readIngresses(ctx context.Context) {
	if len(r.istiods) == 0 {
		return
	}
	const group = "/apis/networking.k8s.io/v1/"
	err := each(ctx, r, group+"ingresses", "", func(i *networkingv1.Ingress) {
		class := *cmp.Or(i.Spec.IngressClassName, new(string))
		r.ingresses.all = append(r.ingresses.all, ingress{refOf("Ingress", &i.ObjectMeta), i.Annotations["kubernetes.io/ingress.class"], class})
	})
	if err == nil && len(r.ingresses.all) > 0 {
		err = each(ctx, r, group+"ingressclasses", "", func(c *networkingv1.IngressClass) {
			if c.Spec.Controller == "istio.io/ingress-controller" {
				r.ingresses.istioClasses = append(r.ingresses.istioClasses, c.Name)
			}
		})
	}
	if err != nil {
		r.gap("Ingresses, which istiod may serve", err)
	}
}

func (f *finder) servedIngresses(mesh *carriedMesh) {
	for _, i := range f.ingresses.all {
		served := i.annotation == cmp.Or(mesh.ingressClass, "istio") ||
			i.annotation == "" && (slices.Contains(f.ingresses.istioClasses, i.class) || i.class == "" && mesh.ingressMode == "DEFAULT")
		if served && mesh.ingressMode != "OFF" {
			f.add(difference.Row{
				ID: "ingress", Case: "An Ingress has Istio's class", Istiod: "serves it through the ingress gateway", Fairway: "does not read Ingresses",
				Remedy: "rewrite it as a Gateway and an HTTPRoute",
			}, i.ref)
		}
	}
}
