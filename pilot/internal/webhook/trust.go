package webhook

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	registrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/pilot/internal/controller"
)

// The two resources that configure webhooks.
const (
	mutating   = "mutatingwebhookconfigurations"
	validating = "validatingwebhookconfigurations"
)

// TrustConfig configures a [Trust].
type TrustConfig struct {
	Client registrationclient.AdmissionregistrationV1Interface
	Name   string // of both configurations
	// Roots returns the PEM to publish, and a channel that is closed when that changes.
	Roots func() (pem string, changed <-chan struct{})

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Trust is the controller that has the API server trust the webhooks. It writes each caBundle and
// no other field, so it never contends with whatever installed the configurations.
type Trust struct {
	config    TrustConfig
	reporter  *controller.Reporter
	informers map[string]*controller.Informer[*configuration] // by resource
}

// A configuration is the part that both kinds share, and also a strategic merge patch of either.
type configuration struct {
	metav1.ObjectMeta `json:"metadata"`
	Webhooks          []entry `json:"webhooks"`
}

type entry struct {
	Name   string  `json:"name"`
	Client trusted `json:"clientConfig"`
}

type trusted struct {
	CABundle []byte `json:"caBundle"`
}

// NewTrust returns a controller that sends no request before its first term.
func NewTrust(config TrustConfig) *Trust {
	reporter := controller.NewReporter("webhook", config.Logger, config.Registerer)
	byName := fields.OneTermEqualSelector("metadata.name", config.Name).String()
	return &Trust{config: config, reporter: reporter, informers: map[string]*controller.Informer[*configuration]{
		mutating: controller.NewInformer(reporter, controller.InformerConfig[*registrationv1.MutatingWebhookConfiguration, *configuration]{
			Source: controller.NewSource(mutating, config.Client.MutatingWebhookConfigurations(), byName),
			Keep: func(whole *registrationv1.MutatingWebhookConfiguration) *configuration {
				kept := emptied(whole.ObjectMeta)
				for _, hook := range whole.Webhooks {
					kept.Webhooks = append(kept.Webhooks, entry{hook.Name, trusted{hook.ClientConfig.CABundle}})
				}
				return kept
			},
		}),
		validating: controller.NewInformer(reporter, controller.InformerConfig[*registrationv1.ValidatingWebhookConfiguration, *configuration]{
			Source: controller.NewSource(validating, config.Client.ValidatingWebhookConfigurations(), byName),
			Keep: func(whole *registrationv1.ValidatingWebhookConfiguration) *configuration {
				kept := emptied(whole.ObjectMeta)
				for _, hook := range whole.Webhooks {
					kept.Webhooks = append(kept.Webhooks, entry{hook.Name, trusted{hook.ClientConfig.CABundle}})
				}
				return kept
			},
		}),
	}}
}

func emptied(meta metav1.ObjectMeta) *configuration {
	return &configuration{ObjectMeta: metav1.ObjectMeta{Name: meta.Name, ResourceVersion: meta.ResourceVersion}}
}

// Run implements [controller.Controller].
func (t *Trust) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, informer := range t.informers {
		running.Go(func() { informer.Run(ctx) })
	}
	running.Wait()
}

// Lead implements [controller.Controller]. Neither resource waits for the other's cache.
func (t *Trust) Lead(ctx context.Context, _ controller.Scope) {
	current := &trustTerm{Trust: t, queue: controller.NewQueue[string](t.reporter)}
	_, rootsChanged := t.config.Roots()
	for resource, informer := range t.informers {
		defer informer.Subscribe(func(cache.ObjectName) { current.queue.Add(resource) }).Cancel()
	}
	defer t.reporter.Contested.Show(current.damper.Contested)()

	var working sync.WaitGroup
	defer working.Wait()
	working.Go(func() { current.queue.Work(ctx, len(t.informers), current.reconcile) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-rootsChanged:
			_, rootsChanged = t.config.Roots()
			for resource := range t.informers {
				current.queue.Add(resource)
			}
		}
	}
}

type trustTerm struct {
	*Trust
	queue  *controller.Queue[string]
	damper controller.Damper[string, string]
}

func (t *trustTerm) reconcile(ctx context.Context, resource string) error {
	found := t.informers[resource].Get(cache.ObjectName{Name: t.config.Name})
	if found == nil {
		t.damper.Forget(resource)
		return nil
	}
	roots, _ := t.config.Roots()
	patch := emptied(found.ObjectMeta)
	for _, hook := range found.Webhooks {
		if string(hook.Client.CABundle) != roots {
			patch.Webhooks = append(patch.Webhooks, entry{hook.Name, trusted{[]byte(roots)}})
		}
	}
	if patch.Webhooks == nil {
		t.damper.Holds(resource, roots)
		return nil
	}
	if delay := t.damper.Delay(resource, roots); delay > 0 {
		t.queue.AddAfter(resource, delay)
		return nil
	}
	body, _ := json.Marshal(patch) // plain fields always encode
	request := t.config.Client.RESTClient().Patch(types.StrategicMergePatchType).Resource(resource).Name(found.Name)
	if err := request.Param("fieldManager", "fairway").Body(body).Do(ctx).Error(); err != nil {
		return err
	}
	t.reporter.Writes.Inc()
	if t.damper.Wrote(resource, roots) {
		t.reporter.Logger.Warn("something keeps overwriting caBundle: leave that field out of its manifest", "resource", resource, "name", found.Name)
	}
	return nil
}
