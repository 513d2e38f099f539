package secretsource

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/registry"
)

var unchecked = credential.Absent("you may not read it, so it was not checked")

// ReadOnce returns the records of some objects, for a command that looks at a cluster with its user's rights.
func ReadOnce(ctx context.Context, core coreclient.CoreV1Interface, names []credential.Name) (records []registry.Record, err error) {
	for _, name := range names {
		value, err := get(ctx, core, name)
		switch {
		case apierrors.IsNotFound(err):
			value = missing
		case apierrors.IsForbidden(err):
			value = unchecked
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
		records = append(records, registry.Record{Ref: refOfObject(name), Value: value})
	}
	return records, nil
}

func get(ctx context.Context, core coreclient.CoreV1Interface, name credential.Name) (*credential.Value, error) {
	if !possible(name) {
		return missing, nil
	}
	if name.Kind == credential.KindConfigMap {
		configMap, err := core.ConfigMaps(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return credential.FromConfigMap(configMap), nil
	}
	secret, err := core.Secrets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return credential.FromSecret(secret), nil
}
