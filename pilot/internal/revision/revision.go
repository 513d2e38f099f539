// Package revision says which of a cluster's control planes an object belongs to, by Istio's label
// istio.io/rev.
//
// What a control plane serves depends only on its own [Identity], so installing another changes no
// proxy's config. What it writes also depends on who else is [Installed], so that each object has one writer.
package revision

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/registry"
)

const (
	// Label names a revision or a tag.
	Label = "istio.io/rev"
	// InjectionLabel is a namespace's older way to ask for sidecars.
	InjectionLabel = "istio-injection"
	// Default is the name of a control plane without a revision, and the tag that stands for it.
	Default = "default"

	unrevisioned = "fairway"
	maxLength    = validation.DNS1035LabelMaxLength - len(unrevisioned+"-")
)

// An Identity is the names that a control plane answers to. The zero value is that of an install without a revision.
type Identity struct {
	Revision string
	Tags     []string
}

// Name returns the revision as a label writes it.
func (id Identity) Name() string { return cmp.Or(id.Revision, Default) }

// Answers reports whether a label's value names this control plane.
func (id Identity) Answers(name string) bool {
	return name == id.Name() || slices.Contains(id.Tags, name)
}

// Excludes reports whether a config object with a label's value, which may be empty, is left to another.
func (id Identity) Excludes(label string) bool { return label != "" && !id.Answers(label) }

// Plain reports whether it has no name but the default one.
func (id Identity) Plain() bool { return id.Name() == Default && len(id.Tags) == 0 }

// InjectorOf returns the revision or tag that a namespace's labels ask for sidecars, if any.
// As in Istio, [InjectionLabel] with any value outranks [Label].
func InjectorOf(namespace registry.Labels) string {
	switch choice, set := namespace[InjectionLabel]; {
	case !set:
		return namespace[Label]
	case choice == "enabled":
		return Default
	}
	return ""
}

// InjectorOfPod is [InjectorOf] for one pod, whose own labels count only where its namespace has none for that.
func InjectorOfPod(namespace, pod registry.Labels) string {
	_, chosen := namespace[InjectionLabel]
	switch _, named := namespace[Label]; {
	case chosen || named:
		return InjectorOf(namespace)
	case pod[capture.InjectKey] == "true":
		return cmp.Or(pod[Label], Default)
	}
	return pod[Label]
}

// ObjectName returns the name of a revision's Service, Deployment and the like.
func ObjectName(revision string) string {
	if revision == "" || revision == Default {
		return unrevisioned
	}
	return unrevisioned + "-" + revision
}

// CheckName says why a flag's value can name no revision or tag.
func CheckName(flag, name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 || len(name) > maxLength {
		return fmt.Errorf("%s %q: use at most %d lower-case letters, digits and dashes, such as 1-2", flag, name, maxLength)
	}
	return nil
}
