package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

// Namespace makes a namespace that no other test uses, and returns its name.
func (s *APIServer) Namespace(t testing.TB) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	made, err := s.Client.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	Must(t, err)
	return made.Name
}

// Apply creates or updates the objects in some YAML documents, in namespace
// unless they name their own. Unlike kubectl it also writes their status, and
// makes namespaces that are missing.
func (s *APIServer) Apply(t testing.TB, namespace, documents string) {
	t.Helper()
	Must(t, s.TryApply(t.Context(), namespace, documents))
}

// TryApply is Apply for objects that the server may refuse.
func (s *APIServer) TryApply(ctx context.Context, namespace, documents string) error {
	options := metav1.ApplyOptions{FieldManager: "test", Force: true}
	return s.forEachObject(namespace, documents, func(client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
		_, err := client.Apply(ctx, object.GetName(), object, options)
		if apierrors.IsNotFound(err) && object.GetNamespace() != "" {
			missing := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.GetNamespace()}}
			if _, err := s.Client.CoreV1().Namespaces().Create(ctx, missing, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
				return err
			}
			_, err = client.Apply(ctx, object.GetName(), object, options)
		}
		if _, hasStatus := object.Object["status"]; hasStatus && err == nil {
			_, err = client.ApplyStatus(ctx, object.GetName(), object, options)
		}
		return err
	})
}

// Delete removes the objects that some YAML documents name, with no grace
// period. Those that are already gone are no error. It may be used in a cleanup.
func (s *APIServer) Delete(t testing.TB, namespace, documents string) {
	t.Helper()
	Must(t, s.forEachObject(namespace, documents, func(client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
		err := client.Delete(context.Background(), object.GetName(), *metav1.NewDeleteOptions(0))
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}))
}

// InstallIstioCRDs installs the chart's CRDs and waits until they are served.
func (s *APIServer) InstallIstioCRDs(t testing.TB) {
	t.Helper()
	crds, err := os.ReadFile(filepath.Join(Root(t), "manifests", "fairway", "files", "istio-crds.yaml"))
	Must(t, err)
	s.installCRDs(t, string(crds))
}

// installCRDs waits for discovery too, which lags behind what is served.
func (s *APIServer) installCRDs(t testing.TB, crds string) {
	t.Helper()
	var kinds []schema.GroupVersionKind
	Must(t, s.forEachObject("", crds, func(client dynamic.ResourceInterface, crd *unstructured.Unstructured) error {
		_, group, _ := strings.Cut(crd.GetName(), ".")
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
		for _, version := range versions {
			if served, _, _ := unstructured.NestedBool(version.(map[string]any), "served"); served {
				name, _, _ := unstructured.NestedString(version.(map[string]any), "name")
				kinds = append(kinds, schema.GroupVersionKind{Group: group, Version: name, Kind: kind})
			}
		}
		_, err := client.Create(t.Context(), crd, metav1.CreateOptions{})
		return err
	}))
	for _, kind := range kinds {
		s.Await(t, kind.String(), func() error {
			var object unstructured.Unstructured
			object.SetGroupVersionKind(kind)
			client, err := s.clientFor(&object, "")
			if err == nil {
				_, err = client.List(t.Context(), metav1.ListOptions{})
			}
			return err
		})
	}
}

func (s *APIServer) forEachObject(namespace, documents string, do func(dynamic.ResourceInterface, *unstructured.Unstructured) error) error {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(documents))
	for {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(object.Object) == 0 {
			continue
		}
		client, err := s.clientFor(&object, namespace)
		if err == nil {
			err = do(client, &object)
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

// clientFor also gives a namespace to an object that needs one.
func (s *APIServer) clientFor(object *unstructured.Unstructured, namespace string) (dynamic.ResourceInterface, error) {
	served, err := s.Client.Discovery().ServerResourcesForGroupVersion(object.GetAPIVersion())
	if err != nil {
		return nil, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind != object.GetKind() || strings.Contains(resource.Name, "/") {
			continue
		}
		client := s.Dynamic.Resource(object.GroupVersionKind().GroupVersion().WithResource(resource.Name))
		if !resource.Namespaced {
			return client, nil
		}
		object.SetNamespace(cmp.Or(object.GetNamespace(), namespace, metav1.NamespaceDefault))
		return client.Namespace(object.GetNamespace()), nil
	}
	return nil, fmt.Errorf("%s has no such kind", object.GetAPIVersion())
}
