package ca

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	securityapi "istio.io/api/security/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
)

// impersonationField is where ztunnel names the pod's identity, in the request's metadata.
const impersonationField = "ImpersonatedIdentity"

// Pods says what runs where, in each cluster of the mesh.
type Pods interface {
	// Ready is closed once the answers are complete.
	Ready() <-chan struct{}
	// Pod returns nil for a pod that does not exist or has finished.
	Pod(cluster, namespace, name string) *registry.Workload
	// RunsOnNode reports whether the node has an unfinished pod of the service account.
	RunsOnNode(cluster, node, namespace, serviceAccount string) bool
}

// identityFor returns the caller's own identity, or the one that it rightly asks for on a pod's behalf.
// So whoever takes over a node gains the identities of that node's pods, and no others.
func (s *Service) identityFor(caller proxy.Credential, request *securityapi.IstioCertificateRequest, trustDomain string) (Identity, error) {
	field, impersonates := request.GetMetadata().GetFields()[impersonationField]
	if !impersonates {
		return Identity{TrustDomain: trustDomain, Namespace: caller.Namespace, ServiceAccount: caller.ServiceAccount}, nil
	}
	if account := caller.Namespace + "/" + caller.ServiceAccount; account != s.config.NodeAccount {
		return Identity{}, status.Errorf(codes.PermissionDenied, "%s is not the trusted node account, and may not ask for another identity", account)
	}
	wanted, err := ParseIdentity(field.GetStringValue())
	if err != nil {
		return Identity{}, status.Errorf(codes.InvalidArgument, "%s: %v", impersonationField, err)
	}
	if wanted.TrustDomain != trustDomain {
		return Identity{}, status.Errorf(codes.PermissionDenied, "%s is outside the trust domain %s", wanted, trustDomain)
	}
	node, err := s.nodeOf(caller)
	if err != nil {
		return Identity{}, err
	}
	if !s.config.Pods.RunsOnNode(caller.Cluster, node, wanted.Namespace, wanted.ServiceAccount) {
		return Identity{}, status.Errorf(codes.PermissionDenied, "no pod of %s is known on node %s", wanted, node)
	}
	return wanted, nil
}

func (s *Service) nodeOf(caller proxy.Credential) (string, error) {
	if caller.Pod == "" {
		return "", status.Error(codes.PermissionDenied, "the token is bound to no pod, so the caller's node is unknown")
	}
	select {
	case <-s.config.Pods.Ready():
	default:
		return "", status.Error(codes.Unavailable, "the cluster's pods have not been listed yet")
	}
	pod := s.config.Pods.Pod(caller.Cluster, caller.Namespace, caller.Pod)
	if pod == nil || pod.UID != caller.PodUID || pod.ServiceAccount != caller.ServiceAccount || pod.Node == "" {
		return "", status.Errorf(codes.PermissionDenied, "the token's pod %s/%s (UID %s) is not known on any node",
			caller.Namespace, caller.Pod, caller.PodUID)
	}
	return pod.Node, nil
}
