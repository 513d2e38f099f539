package files

import (
	"encoding/json"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert"
)

// A decoder reads the documents of one kind.
type decoder struct {
	group, kind   string
	refKind       string // if it is not kind
	versions      []string
	clusterScoped bool
	failsClosed   bool
	// decode is told what has been found unreadable so far, and adds to it.
	decode func(document manifest.Document, ref registry.Ref, unreadable []registry.Problem) decoded
}

type decoded struct {
	value      registry.Value
	problems   []registry.Problem // of a well-formed object
	unreadable []registry.Problem // misspelt fields and wrong types
}

// meantBy reports whether a document with this kind's name and that group is this kind, perhaps with a
// mistyped apiVersion, and not another project's kind of the same name.
func (d decoder) meantBy(group string) bool {
	builtIn := group == "" || group == "core" || group == "apps"
	return builtIn || isIstio(group) || group == d.group || d.group != "" && len(spelling.Near(group, []string{d.group})) > 0
}

func (d decoder) apiVersions() []string {
	apiVersions := make([]string, len(d.versions))
	for i, version := range d.versions {
		apiVersions[i] = path.Join(d.group, version)
	}
	return apiVersions
}

func coreDecoders(domain string) []decoder {
	service := func(s *corev1.Service) (registry.Value, []registry.Problem) {
		return convert.Service(s, domain, registry.ClassFile)
	}
	v1 := []string{"v1"}
	return []decoder{
		{kind: registry.KindService, versions: v1, decode: decodeWith(service)},
		{kind: registry.KindEndpointSlice, group: discoveryv1.GroupName, versions: v1, decode: decodeWith(convert.EndpointSlice)},
		{kind: registry.KindPod, versions: v1, decode: decodeWith(convert.Pod)},
		{kind: registry.KindNamespace, versions: v1, clusterScoped: true, decode: decodeWith(convert.Namespace)},
		{kind: registry.KindNode, versions: v1, clusterScoped: true, decode: decodeWith(convert.Node)},
		{kind: credential.KindSecret, versions: v1, decode: decodeCredential(credential.FromSecret)},
		{kind: credential.KindConfigMap, versions: v1, decode: decodeCredential(credential.FromConfigMap)},
	}
}

type objectPointer[T any] interface {
	*T
	metav1.Object
}

func decodeWith[T any, P objectPointer[T]](
	conversion func(P) (registry.Value, []registry.Problem),
) func(manifest.Document, registry.Ref, []registry.Problem) decoded {
	return func(document manifest.Document, ref registry.Ref, unreadable []registry.Problem) decoded {
		var typed T
		result := decoded{unreadable: append(manifest.Decode(document, &typed), unreadable...)}
		if len(result.unreadable) == 0 {
			P(&typed).SetNamespace(ref.Namespace)
			result.value, result.problems = conversion(&typed)
		}
		return result
	}
}

// decodeCredential reports no fault of the content, which could quote a key and which matters only
// to the configuration that refers to the object. That is told instead.
func decodeCredential[T any](conversion func(*T) *credential.Value) func(manifest.Document, registry.Ref, []registry.Problem) decoded {
	return func(document manifest.Document, _ registry.Ref, unreadable []registry.Problem) decoded {
		var typed T
		if problems := manifest.Decode(document, &typed); len(problems) > 0 {
			fault := "its field " + problems[0].Field + " cannot be read"
			return decoded{value: &credential.Value{PairFault: fault, RootsFault: fault}, unreadable: unreadable}
		}
		return decoded{value: conversion(&typed), unreadable: unreadable}
	}
}

// An envelope is a custom resource, with the parts that its kind decodes left as they are.
type envelope struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     json.RawMessage   `json:"spec"`
	Status   json.RawMessage   `json:"status"`
}

func customDecoder(kind kinds.Kind) decoder {
	decode := func(document manifest.Document, ref registry.Ref, unreadable []registry.Problem) decoded {
		var outer envelope
		unreadable = append(manifest.Decode(document, &outer), unreadable...)
		object := kind.DecodeParts(outer.Spec, outer.Status)
		object.Meta = outer.Metadata
		object.Meta.ManagedFields = nil
		object.Meta.Namespace, object.Meta.Name = ref.Namespace, ref.Name
		result := decoded{unreadable: slices.Concat(unreadable, object.Unreadable)}
		if len(result.unreadable) == 0 || kind.FailsClosed {
			object.Unreadable = slices.Clone(result.unreadable)
			result.value, result.problems = kind.Convert(object)
		}
		return result
	}
	return decoder{
		group: kind.Group, kind: kind.Name, refKind: kind.RefKind(), versions: kind.Versions,
		clusterScoped: kind.ClusterScoped, failsClosed: kind.FailsClosed, decode: decode,
	}
}
