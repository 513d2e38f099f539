// Package revisioned leaves out the config objects that are labelled for another revision, and
// reports those whose author may not know that.
package revisioned

import (
	"fmt"
	"slices"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
)

// An exclusion is stored in place of an object that is left out.
type exclusion struct {
	label, self string
	security    bool
}

var excluded = configstore.Kind[exclusion]{
	Equal: func(a, b exclusion) bool { return a == b }, Check: check, Preview: check,
}

// Kinds returns the kinds as one control plane reads them.
func Kinds(all []kinds.Kind, self revision.Identity) []kinds.Kind {
	return withLabel(all, func(kind kinds.Kind, o kinds.Object, label string) (registry.Value, []registry.Problem) {
		if self.Excludes(label) {
			return excluded.New(registry.Ref{}, exclusion{label, self.Name(), kind.FailsClosed}), nil
		}
		return kind.Convert(o)
	})
}

// withLabel returns the kinds, of which those that follow the label are read by convert.
func withLabel(all []kinds.Kind, convert func(_ kinds.Kind, _ kinds.Object, label string) (registry.Value, []registry.Problem)) []kinds.Kind {
	wrapped := slices.Clone(all)
	for i, kind := range all {
		if followsLabel(kind) {
			wrapped[i].Convert = func(o kinds.Object) (registry.Value, []registry.Problem) {
				return convert(kind, o, o.Meta.Labels[revision.Label])
			}
		}
	}
	return wrapped
}

// followsLabel is false for Gateways: every revision serves them all, so that their old pods work until the new
// owner has replaced them.
func followsLabel(kind kinds.Kind) bool {
	return !kind.ClusterScoped && kind.RefKind() != gatewayapi.GatewayRefKind
}

func check(c *configstore.Checker, o *configstore.Object[exclusion]) {
	const field = "metadata.labels[" + revision.Label + "]"
	switch e := o.Spec; {
	case !c.Revisions.Known(c.Ctx):
		c.Warn(field, e.label, fmt.Sprintf("revision %s does not answer to this name, and leaves the object out", e.self),
			"remove the label to apply it in every revision, or give that name with --revision")
	case !c.Revisions.Answered(c.Ctx, e.label):
		c.Warn(field, e.label, "no installed control plane has this revision or tag, so the object applies nowhere",
			"remove the label to apply it in every revision")
	case e.security:
		c.Warn(field, e.label, fmt.Sprintf("the proxies of revision %s do not enforce this policy", e.self),
			"remove the label before a workload that it protects moves to this revision")
	}
}
