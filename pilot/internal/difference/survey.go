package difference

import "slices"

// A Survey says what was read of a cluster's own setup, beyond the mesh's objects.
type Survey struct {
	Istiods []Istiod `json:"istiods"`
	Gaps    []Gap    `json:"gaps"`
}

// An Istiod is one revision of Istio's control plane.
type Istiod struct {
	Namespace string   `json:"namespace"`
	Revision  string   `json:"revision"`
	Tags      []string `json:"tags,omitempty"`
	Image     string   `json:"image,omitempty"` // empty if its Deployment was not found
}

// A Gap is something that could not be looked at.
type Gap struct {
	What   string `json:"what"`
	Reason string `json:"reason"`
	// Minor marks one that does not make the answer about this cluster's setup incomplete.
	Minor bool `json:"minor,omitempty"`
}

// Incomplete reports whether some gaps may hide a difference in how istiod is set up.
func Incomplete(gaps []Gap) bool {
	return slices.ContainsFunc(gaps, func(gap Gap) bool { return !gap.Minor })
}
