// Package proxyconfig is the kind ProxyConfig, which says what the proxies of new pods are started with.
package proxyconfig

import (
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1beta1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/proxysettings"
	"github.com/fairway-mesh/fairway/registry"
)

// A Spec is what a ProxyConfig says.
type Spec struct {
	Selector registry.Labels
	Settings proxysettings.Settings
}

// An Object is a validated ProxyConfig.
type Object = configstore.Object[Spec]

// Kind describes ProxyConfig.
var Kind = &configstore.Kind[Spec]{
	Resource: kinds.Kind{
		Group: configstore.NetworkingGroup, Name: "ProxyConfig", Plural: "proxyconfigs", Versions: []string{"v1beta1"},
		NewSpec: func() proto.Message { return new(networking.ProxyConfig) },
	},
	Validate:   checkSpec,
	Equal:      func(a, b Spec) bool { return reflect.DeepEqual(a, b) },
	Attachment: func(spec Spec) configstore.Attachment { return configstore.Attachment{Selector: spec.Selector} },
	Check:      configstore.CheckOldestWins[Spec],
}

func checkSpec(f validate.Field) (Spec, bool) {
	written := f.Spec.(*networking.ProxyConfig)
	selector := written.GetSelector().GetMatchLabels()
	f.At("selector.matchLabels").Labels(selector)
	settings, problems := proxysettings.ReadObject(written)
	f.Add(problems...)
	// Without its selector, it would apply to the whole namespace.
	widened := slices.ContainsFunc(f.Unreadable, func(p registry.Problem) bool { return strings.HasPrefix(p.Field, "spec.selector.") })
	return Spec{selector, settings}, f.Servable() && !widened
}
