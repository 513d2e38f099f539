package discovery

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	authenticationv1client "k8s.io/client-go/kubernetes/typed/authentication/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/authn"
	"github.com/fairway-mesh/fairway/pilot/internal/ca"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

// credentialRecheck bounds how long a stream outlives a deleted pod, account or root.
const credentialRecheck = 5 * time.Minute

// addCA adds the certificate authority. It loads while the sources make their first lists.
func (s *server) addCA() error {
	if s.cluster == nil {
		return nil
	}
	client, err := corev1client.NewForConfig(s.cluster)
	if err != nil {
		return err
	}
	changed := s.config.Subscribe()
	trust, err := trustOf(s.config.Current())
	if err != nil {
		return err
	}
	s.authority = ca.New(ca.Config{
		Client: client, Namespace: s.Namespace, Mesh: trust, Overlap: s.Security.RootOverlap, Logger: s.log, Registerer: s.metrics,
	})
	s.serving = s.authority.ServingCertificate(s.ownNames()...)
	s.tasks = append(s.tasks, s.authority.Run, func(ctx context.Context) error { return s.followTrust(ctx, changed) })
	if s.SecureGRPCAddr != "" || s.HTTPSAddr != "" {
		s.gates = append(s.gates, s.authority.Ready())
	}
	return nil
}

// ownNames include istiod's, which Istio's clients expect, and loopback, for a forwarded port.
func (s *server) ownNames() []string {
	var names []string
	for _, service := range slices.Compact([]string{revision.ObjectName(s.Revision.Revision), "fairway", "istiod"}) {
		name := service + "." + s.Namespace + ".svc"
		names = append(names, name, name+"."+s.Domain)
	}
	return append(append(names, "localhost", "127.0.0.1", "::1"), s.Security.TLSNames...)
}

func trustOf(config *meshconfig.Config) (trust ca.Mesh, err error) {
	trust = ca.Mesh{TrustDomain: config.TrustDomain, TrustDomainAliases: config.TrustDomainAliases}
	if len(config.TrustRoots) > 0 {
		if trust.ExtraRoots, err = ca.ParseCertificates([]byte(strings.Join(config.TrustRoots, "\n"))); err != nil {
			return ca.Mesh{}, fmt.Errorf("the mesh config's caCertificates: %w", err)
		}
	}
	return trust, nil
}

func (s *server) followTrust(ctx context.Context, changed <-chan struct{}) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
		if trust, err := trustOf(s.config.Current()); err != nil {
			s.log.Error("the CA keeps its last good trust settings", "error", err)
		} else {
			s.authority.SetMesh(trust)
		}
	}
}

// addSecureGRPC serves xDS and the CA over TLS, to authenticated callers only.
func (s *server) addSecureGRPC() error {
	if s.SecureGRPCAddr == "" {
		return nil
	}
	if s.cluster == nil {
		s.log.Info("--secureGRPCAddr is off: it needs a cluster to keep the CA and to review tokens")
		return nil
	}
	local, err := authenticationv1client.NewForConfig(s.cluster)
	if err != nil {
		return err
	}
	authenticator := authn.New(authn.Config{
		LocalCluster: s.ClusterID,
		Reviewer: func(cluster string) (authenticationv1client.TokenReviewInterface, bool) {
			if cluster == s.ClusterID {
				return local.TokenReviews(), true
			}
			return s.remotes.Reviewer(cluster)
		},
		Verify: s.authority.Verify, Recheck: credentialRecheck, Logger: s.log, Registerer: s.metrics,
	})
	server := s.newGRPCServer(
		// The handshake only asks for a certificate: each call checks it, against the roots of that moment.
		grpc.Creds(credentials.NewTLS(&tls.Config{GetCertificate: s.serving.Get, ClientAuth: tls.RequestClientCert, MinVersion: tls.VersionTLS12})),
		grpc.StreamInterceptor(authenticator.Stream),
	)
	ca.NewService(ca.ServiceConfig{
		Authority: s.authority, DefaultLifetime: s.Security.WorkloadCertTTL, MaxLifetime: s.Security.MaxWorkloadCertTTL,
		NodeAccount: s.TrustedNodeAccount, Pods: s.mesh, Logger: s.log, Registerer: s.metrics,
	}).Register(server)
	return s.serveGRPC("secureGRPCAddr", s.SecureGRPCAddr, server)
}
