package ca

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/internal/kubeclient"
)

const (
	syncTimeout = 30 * time.Second
	// Besides on each change, the Secrets are read this often: time alone can spoil or mend a CA.
	resyncHealthy = time.Minute
	resyncFailing = 2 * time.Second
)

// Run loads the CA and follows its Secrets until ctx ends. It fails only if their content leaves it
// nothing to start with. Any other trouble is retried, and shown by [Authority.Health].
func (a *Authority) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer cancel()
	changed := make(chan struct{}, 1)
	for _, name := range []string{PluggedInSecret, SelfSignedSecret, StateSecret} {
		watchers.Go(func() { a.watch(ctx, name, changed) })
	}

	for {
		result := a.read(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if result.state == nil && a.current.Load().signer == nil && isUnreadable(result.err) {
			return result.err
		}
		a.apply(result)

		wait := resyncHealthy
		if result.err != nil {
			wait = resyncFailing
		} else if !result.due.IsZero() {
			wait = min(wait, time.Until(result.due))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(wait):
		}
	}
}

func (a *Authority) read(ctx context.Context) reading {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	return a.store.sync(ctx, a.current.Load().mesh.TrustDomain)
}

func (a *Authority) apply(result reading) {
	before := a.current.Load()
	a.update(func(next *snapshot) {
		next.health = result.err
		if result.state != nil {
			next.signer, next.ownRoots = result.state.signer, result.state.certificates()
		}
		if result.err == nil {
			next.rotating = !result.due.IsZero()
		}
	})
	after := a.current.Load()

	if result.err != nil && (before.health == nil || before.health.Error() != result.err.Error()) {
		a.logger.Error("the CA cannot follow its Secrets", "error", result.err)
	}
	if result.state == nil {
		return
	}
	if before.signer == nil {
		close(a.ready)
	}
	changed := before.signer == nil || !before.signer.equal(after.signer) || before.roots != after.roots
	if changed || before.health != nil && result.err == nil {
		a.logger.Info("CA loaded", "secret", result.state.origin, "signer", after.signer.chain[0].Subject.String(),
			"expires", after.signer.expiry(), "roots", len(after.roots.roots))
		if after.rotating {
			a.logger.Info("the root is being rotated", "nextStep", result.due)
		}
	}
}

// watch signals each change of one Secret. Watching by name keeps the namespace's other Secrets out
// of this process.
func (a *Authority) watch(ctx context.Context, name string, changed chan<- struct{}) {
	signal := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	byName := fields.OneTermEqualSelector("metadata.name", name).String()
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: kubeclient.NewListWatch("secrets", a.store.secrets, byName).ForReflector(),
		ObjectType:    &corev1.Secret{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    signal,
			UpdateFunc: func(_, secret any) { signal(secret) },
			DeleteFunc: signal,
		},
	})
	informer.RunWithContext(ctx)
}
