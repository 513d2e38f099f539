package migration

import (
	"cmp"
	"context"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairway-mesh/fairway/registry"
)

func (r *reader) readWebhooks(ctx context.Context) {
	const group = "/apis/admissionregistration.k8s.io/v1/"
	if err := each(ctx, r, group+"mutatingwebhookconfigurations", "", func(c *registrationv1.MutatingWebhookConfiguration) {
		r.injectors = append(r.injectors, *c)
	}); err != nil {
		r.gap("Injection webhooks, and so istiod's tags and which pods each control plane injects", err)
	} else {
		r.injectorsSeen = true
	}
	if err := each(ctx, r, group+"validatingwebhookconfigurations", "", func(c *registrationv1.ValidatingWebhookConfiguration) {
		r.validators = append(r.validators, *c)
	}); err != nil {
		r.gap("Validating webhooks, of which istiod's block config writes once it is gone", err)
	}
}

// hooks are the selectors of a control plane's injection webhooks.
type hooks []hook

type hook struct{ namespace, pod labels.Selector }

func hooksOf(c *registrationv1.MutatingWebhookConfiguration) hooks {
	all := make(hooks, len(c.Webhooks))
	for i, w := range c.Webhooks {
		all[i].namespace, all[i].pod = compile(w.NamespaceSelector), compile(w.ObjectSelector)
	}
	return all
}

func compile(selector *metav1.LabelSelector) labels.Selector {
	compiled, err := metav1.LabelSelectorAsSelector(cmp.Or(selector, &metav1.LabelSelector{}))
	if err != nil { // the API server stores none such
		return labels.Nothing()
	}
	return compiled
}

func (h hooks) selects(namespace, pod registry.Labels) bool {
	return slices.ContainsFunc(h, func(one hook) bool {
		return one.namespace.Matches(labels.Set(namespace)) && one.pod.Matches(labels.Set(pod))
	})
}
