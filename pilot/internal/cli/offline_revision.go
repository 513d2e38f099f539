package cli

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

// installed returns the cluster's control planes, or nil if the cluster is not to be read or hides them.
func (f *inspectorFlags) installed(ctx context.Context) (*revision.Installed, error) {
	if !f.readsCluster() {
		return nil, nil
	}
	config, err := f.requireCluster()
	if err != nil {
		return nil, err
	}
	client, err := registrationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	list, err := client.MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{LabelSelector: revision.Label})
	switch {
	case apierrors.IsForbidden(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the cluster: %w", err)
	}
	return revision.Read(list.Items), nil
}
