package revision

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/kubeclient"
	"github.com/fairway-mesh/fairway/registry"
)

// SourceName is the name of the [Source].
const SourceName = "revisions"

// What a MutatingWebhookConfiguration says of its control plane, besides [Label].
const (
	partOfLabel    = "app.kubernetes.io/part-of"
	tagsAnnotation = "fairway.io/revision-tags"
	istioTagLabel  = "istio.io/tag" // an istiod has one configuration for each tag
)

const (
	retry       = time.Second
	listTimeout = 30 * time.Second
)

// Installed lists the cluster's control planes, the oldest first.
type Installed struct{ Fairways, Istiods []Identity }

// Equal implements [registry.Value].
func (i *Installed) Equal(other registry.Value) bool {
	return reflect.DeepEqual(registry.Value(i), other)
}

// Record returns the record that a [Source] delivers.
func (i *Installed) Record() registry.Record {
	return registry.Record{Ref: registry.Ref{Source: SourceName, Kind: "Revisions", Name: "installed"}, Value: i}
}

// Choose returns the Fairway that a user means by a name, which may be empty. It need not be installed, and i may be nil.
func (i *Installed) Choose(name string) Identity {
	fairways := cmp.Or(i, &Installed{}).Fairways
	if id, found := answering(fairways, cmp.Or(name, Default)); found {
		return id
	}
	if name == "" && len(fairways) == 1 {
		return fairways[0]
	}
	return Identity{Revision: name}
}

// Read finds the control planes by their injection webhooks. Unlike a pod or a Lease, those last from
// install to uninstall, and only a cluster's administrator can write them.
func Read(configurations []registrationv1.MutatingWebhookConfiguration) *Installed {
	installed := new(Installed)
	for _, c := range slices.SortedFunc(slices.Values(configurations), olderFirst) {
		id := Identity{Revision: c.Labels[Label]}
		switch {
		case id.Revision == "":
		case c.Labels[partOfLabel] == unrevisioned:
			id.Tags = splitTags(c.Annotations[tagsAnnotation])
			installed.Fairways = append(installed.Fairways, id)
		default:
			id.Tags = splitTags(c.Labels[istioTagLabel])
			installed.Istiods = append(installed.Istiods, id)
		}
	}
	return installed
}

func olderFirst(a, b registrationv1.MutatingWebhookConfiguration) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

func splitTags(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// A Source delivers one [Installed].
type Source struct {
	Webhooks kubeclient.Client[*registrationv1.MutatingWebhookConfigurationList]
}

// Name implements [registry.Source].
func (Source) Name() string { return SourceName }

// Run implements [registry.Source]. There are few such objects, so it lists them again at each change.
func (s Source) Run(ctx context.Context, sink registry.Sink) error {
	for ctx.Err() == nil {
		err := s.follow(ctx, sink)
		if err == nil || ctx.Err() != nil {
			continue
		}
		if apierrors.IsForbidden(err) {
			// A role from before there were revisions must not keep the control plane from serving.
			sink.Synced()
			err = fmt.Errorf("cannot see which other control planes are installed: %w", err)
		}
		sink.SetHealth(err)
		select {
		case <-ctx.Done():
		case <-time.After(retry):
		}
	}
	return nil
}

// follow delivers what is installed, and returns when that may have changed.
func (s Source) follow(ctx context.Context, sink registry.Sink) error {
	listing, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := s.Webhooks.List(listing, metav1.ListOptions{LabelSelector: Label})
	if err != nil {
		return err
	}
	sink.Apply(Read(list.Items).Record())
	sink.Synced()

	changes, err := s.Webhooks.Watch(ctx, metav1.ListOptions{LabelSelector: Label, ResourceVersion: list.ResourceVersion})
	if err != nil {
		return err
	}
	defer changes.Stop()
	sink.SetHealth(nil)
	select {
	case event, open := <-changes.ResultChan():
		if _, changed := event.Object.(*registrationv1.MutatingWebhookConfiguration); open && changed {
			return nil
		}
	case <-ctx.Done():
	}
	// The watch ended or failed. If it keeps doing so at once, that must not become a busy loop.
	select {
	case <-ctx.Done():
	case <-time.After(retry):
	}
	return nil
}
