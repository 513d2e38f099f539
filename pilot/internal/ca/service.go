package ca

import (
	"crypto/x509"
	"log/slog"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	securityapi "istio.io/api/security/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// ServiceConfig configures a [Service].
type ServiceConfig struct {
	Authority *Authority

	DefaultLifetime time.Duration // for a request that names none
	MaxLifetime     time.Duration // a request for more is refused

	// NodeAccount, as "namespace/name", may ask for the identities of the Pods on its node.
	NodeAccount string
	Pods        Pods

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// A Service is Istio's certificate service. It must be served behind a stream interceptor that puts
// a [proxy.Credential] in the context.
type Service struct {
	config   ServiceConfig
	requests *prometheus.CounterVec
}

// NewService returns a service that signs with config.Authority.
func NewService(config ServiceConfig) *Service {
	return &Service{
		config: config,
		requests: promauto.With(config.Registerer).NewCounterVec(prometheus.CounterOpts{
			Name: "fairway_ca_requests_total",
			Help: "Certificate requests from authenticated callers, by gRPC status code.",
		}, []string{"code"}),
	}
}

// Register adds the service to a gRPC server. Its unary method is registered as a stream of one
// answer, which is the same on the wire. That way a stranger is refused before its request is read.
func (s *Service) Register(registrar grpc.ServiceRegistrar) {
	service := securityapi.IstioCertificateService_ServiceDesc
	service.Streams = []grpc.StreamDesc{{StreamName: service.Methods[0].MethodName, Handler: s.createCertificate, ServerStreams: true}}
	service.Methods = nil
	registrar.RegisterService(&service, nil)
}

func (s *Service) createCertificate(_ any, call grpc.ServerStream) error {
	request := &securityapi.IstioCertificateRequest{}
	if err := call.RecvMsg(request); err != nil {
		return err
	}
	caller, _ := proxy.CredentialFrom(call.Context())
	chain, err := s.issue(caller, request)
	s.requests.WithLabelValues(status.Code(err).String()).Inc()
	if err != nil {
		s.config.Logger.Warn("certificate refused", "namespace", caller.Namespace, "serviceAccount", caller.ServiceAccount,
			"pod", caller.Pod, "reason", status.Convert(err).Message())
		return err
	}
	return call.SendMsg(&securityapi.IstioCertificateResponse{CertChain: chain})
}

// issue returns the leaf, each intermediate, and last all trusted roots together.
func (s *Service) issue(caller proxy.Credential, request *securityapi.IstioCertificateRequest) ([]string, error) {
	// A certificate that could renew itself would outlive its pod and its account.
	if caller.Cluster == "" {
		return nil, status.Error(codes.Unauthenticated, "a certificate request needs a service account token")
	}
	current := s.config.Authority.current.Load()
	if current.signer == nil {
		return nil, status.Error(codes.Unavailable, errNotReady.Error())
	}
	identity, err := s.identityFor(caller, request, current.mesh.TrustDomain)
	if err != nil {
		return nil, err
	}
	lifetime, err := s.lifetime(request.GetValidityDuration())
	if err != nil {
		return nil, err
	}
	csr, err := parseCSR(request.GetCsr())
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the CSR is unusable: %v", err)
	}
	// Nothing but the key is taken from the CSR. Still, a caller who expects another identity is
	// better told so than handed a certificate that its peers will refuse.
	for _, uri := range csr.URIs {
		named, err := ParseIdentity(uri.String())
		if current.mesh.hasDomain(named.TrustDomain) {
			named.TrustDomain = identity.TrustDomain
		}
		if err != nil || named != identity {
			return nil, status.Errorf(codes.PermissionDenied, "the CSR names %.200q, but the request is for %s", uri, identity)
		}
	}

	leaf, expires, err := current.signer.sign(leafRequest{
		names:    x509.Certificate{Subject: s.subjectFor(caller, request), URIs: []*url.URL{identity.url()}},
		key:      csr.PublicKey,
		usage:    []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		lifetime: lifetime,
	}, time.Now())
	if err != nil {
		return nil, status.Errorf(codes.Unavailable, "signing: %v", err)
	}
	s.config.Logger.Debug("certificate issued", "identity", identity, "pod", caller.Pod, "expires", expires)

	chain := []string{encodeDER(leaf)}
	for _, intermediate := range current.signer.intermediates() {
		chain = append(chain, encodeCertificates(intermediate))
	}
	return append(chain, current.roots.PEM()), nil
}

func (s *Service) lifetime(seconds int64) (time.Duration, error) {
	switch limit := int64(s.config.MaxLifetime / time.Second); {
	case seconds <= 0:
		return s.config.DefaultLifetime, nil
	case seconds > limit:
		return 0, status.Errorf(codes.InvalidArgument, "a lifetime of %d s is over the limit of %d s (--maxWorkloadCertTTL)", seconds, limit)
	}
	return time.Duration(seconds) * time.Second, nil
}
