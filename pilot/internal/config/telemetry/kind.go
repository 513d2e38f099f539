// Package telemetry is the kind Telemetry, which says what proxies count, log and trace. It lays the
// objects that apply to a workload over the mesh config, and yields [Settings].
package telemetry

import (
	"google.golang.org/protobuf/proto"
	telemetryv1 "istio.io/api/telemetry/v1alpha1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
)

// A Spec is what a Telemetry says.
type Spec struct {
	*telemetryv1.Telemetry
	Targets []configstore.Target // its targetRefs
}

// An Object is a validated Telemetry.
type Object = configstore.Object[Spec]

// Kind describes Telemetry.
var Kind = &configstore.Kind[Spec]{
	Resource: kinds.Kind{
		Group: "telemetry.istio.io", Name: "Telemetry", Plural: "telemetries", Versions: []string{"v1", "v1alpha1"},
		NewSpec: func() proto.Message { return new(telemetryv1.Telemetry) },
	},
	Validate: checkSpec,
	Equal:    func(a, b Spec) bool { return proto.Equal(a.Telemetry, b.Telemetry) },
	Attachment: func(spec Spec) configstore.Attachment {
		return configstore.Attachment{Selector: spec.GetSelector().GetMatchLabels(), Targets: spec.Targets}
	},
	Check: check, Preview: check,
}
