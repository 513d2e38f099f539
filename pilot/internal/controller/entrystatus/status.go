package entrystatus

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A status is the part of an entry's status that this controller keeps.
type status struct {
	addresses []address // without repeats
	condition metav1.Condition
}

// sameAddresses ignores their order, so that what istiod wrote is left as it is.
func (s status) sameAddresses(e *entry) bool {
	return len(s.addresses) == len(e.addresses) &&
		!slices.ContainsFunc(s.addresses, func(a address) bool { return !slices.Contains(e.addresses, a) })
}

func (s status) storedIn(e *entry) bool { return s.sameAddresses(e) && s.condition == e.condition }

// A digest stands for one status of one incarnation of an entry.
type digest [sha256.Size]byte

func (s status) digest(e *entry) digest {
	return sha256.Sum256(fmt.Append(nil, e.UID, e.Generation, s.addresses, s.condition.Reason, s.condition.Message))
}

// patch returns a JSON merge patch that applies only to the version that was read. Such a patch
// replaces lists whole, so it carries the conditions of other controllers too.
func (s status) patch(e *entry) ([]byte, error) {
	ours, err := json.Marshal(s.condition)
	if err != nil {
		return nil, err
	}
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		Status struct {
			Addresses  []address         `json:"addresses"` // null removes the field
			Conditions []json.RawMessage `json:"conditions"`
		} `json:"status"`
	}
	patch.Metadata.ResourceVersion = e.ResourceVersion
	patch.Status.Addresses = s.addresses
	patch.Status.Conditions = append(slices.Clone(e.others), ours)
	return json.Marshal(patch)
}

// onlyAdding returns the stored addresses, and the wanted ones of the hosts that have none. An istiod
// allocates for every revision's entries, by slightly other rules, and would undo any other change.
func onlyAdding(stored, wanted []address) []address {
	addresses := slices.Clone(stored)
	for _, a := range wanted {
		if !slices.ContainsFunc(stored, func(s address) bool { return s.Host == a.Host }) {
			addresses = append(addresses, a)
		}
	}
	return addresses
}
