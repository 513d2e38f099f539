package xds

import (
	"cmp"
	"slices"
)

// A Failure is a published resource that its provider could not build, or not in full.
type Failure struct {
	TypeURL, Name string
	Err           error
}

// Failed stands in a [Set] for a resource that could not be built. Clients are served as if there
// were none of that name, and [StreamStatus.Failures] lists it.
func Failed(typeURL, name string, err error) *Resource {
	return &Resource{typeURL: typeURL, name: name, version: digestOf([]byte(err.Error())).String(), err: err}
}

// FailedPart stands for a part that could not be built. The substitute, which may be nil, is sent in
// its place, and [StreamStatus.Failures] lists each resource that is assembled from it.
func FailedPart(substitute *Part, err error) *Part {
	body := cmp.Or(substitute, &Part{}).body
	return &Part{body: body, digest: digestOf(append([]byte(err.Error()), body...)), err: err}
}

func firstError(parts []*Part) error {
	if i := slices.IndexFunc(parts, func(p *Part) bool { return p.err != nil }); i >= 0 {
		return parts[i].err
	}
	return nil
}

// sendable returns the snapshot without the resources that have no content, and all its failures.
func (s Snapshot) sendable() (_ Snapshot, failures []Failure) {
	for typeURL, set := range s.All() {
		if set.failures == 0 {
			continue
		}
		var empty []string
		for name, r := range set.All() {
			if r.err != nil {
				failures = append(failures, Failure{typeURL, name, r.err})
			}
			if r.isPlaceholder() {
				empty = append(empty, name)
			}
		}
		s = s.With(typeURL, set.Without(empty...))
	}
	return s, failures
}
