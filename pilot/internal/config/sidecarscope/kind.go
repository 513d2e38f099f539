// Package sidecarscope is the kind Sidecar, which says what a proxy listens on and may reach.
package sidecarscope

import (
	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
)

// Spec is what a Sidecar says.
type Spec = *networking.Sidecar

// An Object is a validated Sidecar.
type Object = configstore.Object[Spec]

// Kind describes Sidecar.
var Kind = &configstore.Kind[Spec]{
	Resource: kinds.Kind{
		Group: configstore.NetworkingGroup, Name: "Sidecar", Plural: "sidecars", Versions: configstore.NetworkingVersions,
		NewSpec: func() proto.Message { return new(networking.Sidecar) },
	},
	Validate: checkSpec,
	Equal:    configstore.EqualMessages[Spec],
	Attachment: func(spec Spec) configstore.Attachment {
		return configstore.Attachment{Selector: spec.GetWorkloadSelector().GetLabels()}
	},
	Check: configstore.CheckOldestWins[Spec],
}

// For returns a workload's Sidecar, or nil: one that selects it, else its namespace's, else the mesh's.
func For(c *incr.Ctx, s *configstore.Store, namespace string, labels registry.Labels) *Object {
	if sidecar := configstore.OldestSelecting[Spec](c, s, namespace, labels); sidecar != nil {
		return sidecar
	}
	if sidecar := configstore.NamespaceDefault[Spec](c, s, namespace); sidecar != nil {
		return sidecar
	}
	return configstore.NamespaceDefault[Spec](c, s, s.Config.RootNamespace)
}

// SpecOf returns the spec of a Sidecar, or nil without one.
func SpecOf(sidecar *Object) Spec {
	if sidecar == nil {
		return nil
	}
	return sidecar.Spec
}
