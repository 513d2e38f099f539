package istiod

import (
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// Holder returns the revision of the istiod that holds a Lease, if one does.
func Holder(lease *coordinationv1.Lease) (revision string, held bool) {
	spec := lease.Spec
	if spec.HolderIdentity == nil || *spec.HolderIdentity == "" || spec.RenewTime == nil || time.Since(spec.RenewTime.Time) >= grace {
		return "", false
	}
	for _, controller := range []string{"status-leader-", "deployment-"} {
		if revision, held = strings.CutPrefix(lease.Name, leasePrefix+controller); held {
			return revision, true
		}
	}
	return "", false
}
