package ca

import (
	"cmp"
	"crypto/x509/pkix"

	securityapi "istio.io/api/security/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// subjectFor names the caller's workload, for the metrics of its peers. No access is decided by it.
// A pod that is not known still gets its certificate, which then names only its namespace and cluster.
func (s *Service) subjectFor(caller proxy.Credential, request *securityapi.IstioCertificateRequest) pkix.Name {
	if _, impersonates := request.GetMetadata().GetFields()[impersonationField]; impersonates {
		return pkix.Name{} // ztunnel has one certificate for all the pods of an account
	}
	if caller.Pod != "" {
		if pod := s.config.Pods.Pod(caller.Cluster, caller.Namespace, caller.Pod); pod != nil && pod.UID == caller.PodUID {
			return istiostats.WorkloadOf(caller.Cluster, caller.Namespace, cmp.Or(pod.Owner, caller.Pod), pod.Labels).Subject()
		}
	}
	return istiostats.Workload{Namespace: caller.Namespace, Cluster: caller.Cluster}.Subject()
}
