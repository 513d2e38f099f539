package security

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/structpb"
	securityapi "istio.io/api/security/v1alpha1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

const (
	audience = "istio-ca"
	withTLS  = "--secureGRPCAddr=127.0.0.1:0"
)

func spiffeID(namespace, account string) string {
	return "spiffe://cluster.local/ns/" + namespace + "/sa/" + account
}

func pool(roots string) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(roots))
	return pool
}

// transport trusts the roots for the name by which Istio's clients know their control plane.
func (r *replica) transport(roots string, certificates ...tls.Certificate) grpc.DialOption {
	return grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{
		RootCAs: pool(roots), ServerName: "istiod." + r.mesh.home + ".svc", Certificates: certificates,
	}))
}

// calling returns the context of a call with a token, or with none for "".
func (r *replica) calling(token string) context.Context {
	ctx, cancel := context.WithTimeout(r.mesh.t.Context(), harness.Patience)
	r.mesh.t.Cleanup(cancel)
	if token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

type certificateRequest struct {
	names      string // an identity for the CSR to name
	onBehalfOf string
	seconds    int64
	presenting []tls.Certificate
}

// An issued certificate has been verified under the roots that came with it.
type issued struct {
	tls.Certificate
	roots string
	root  *x509.Certificate // the one that it leads to
}

func (r *replica) issue(roots, token string, wanted certificateRequest) (*issued, error) {
	t := r.mesh.t
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	template := &x509.CertificateRequest{}
	if wanted.names != "" {
		name, err := url.Parse(wanted.names)
		harness.Must(t, err)
		template.URIs = []*url.URL{name}
	}
	csr, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	harness.Must(t, err)
	request := &securityapi.IstioCertificateRequest{Csr: encodePEM("CERTIFICATE REQUEST", csr), ValidityDuration: wanted.seconds}
	if wanted.onBehalfOf != "" {
		request.Metadata = texts("ImpersonatedIdentity", wanted.onBehalfOf)
	}

	conn, err := grpc.NewClient("passthrough:///"+r.Address(t, "secureGRPCAddr"), r.transport(roots, wanted.presenting...), grpc.WithNoProxy())
	harness.Must(t, err)
	defer conn.Close()
	response, err := securityapi.NewIstioCertificateServiceClient(conn).CreateCertificate(r.calling(token), request)
	if err != nil {
		return nil, err
	}
	return verify(response.GetCertChain(), key)
}

func verify(chain []string, key *ecdsa.PrivateKey) (*issued, error) {
	if len(chain) < 2 {
		return nil, errors.New("a chain needs a leaf and the roots")
	}
	result := &issued{Certificate: tls.Certificate{PrivateKey: key}, roots: chain[len(chain)-1]}
	options := x509.VerifyOptions{Roots: pool(result.roots), Intermediates: x509.NewCertPool()}
	for _, text := range chain[:len(chain)-1] {
		block, _ := pem.Decode([]byte(text))
		if block == nil {
			return nil, fmt.Errorf("not PEM: %q", text)
		}
		result.Certificate.Certificate = append(result.Certificate.Certificate, block.Bytes)
		options.Intermediates.AppendCertsFromPEM([]byte(text))
	}
	var err error
	if result.Leaf, err = x509.ParseCertificate(result.Certificate.Certificate[0]); err != nil {
		return nil, err
	}
	paths, err := result.Leaf.Verify(options)
	if err != nil {
		return nil, err
	}
	result.root = paths[0][len(paths[0])-1]
	return result, nil
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// texts takes names and values in turn.
func texts(pairs ...string) *structpb.Struct {
	all := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for i := 0; i < len(pairs); i += 2 {
		all.Fields[pairs[i]] = structpb.NewStringValue(pairs[i+1])
	}
	return all
}

func sidecar(namespace, pod, account string) *corev3.Node {
	return &corev3.Node{
		Id:       fmt.Sprintf("sidecar~192.0.2.1~%s.%s~%[2]s.svc.cluster.local", pod, namespace),
		Metadata: texts("NAMESPACE", namespace, "SERVICE_ACCOUNT", account),
	}
}

// subscribe returns a stream on the TLS port once it has been sent clusters, or else why it ended.
func (r *replica) subscribe(roots, token string, node *corev3.Node, certificates ...tls.Certificate) (*xdstest.Stream, error) {
	t := r.mesh.t
	stream, err := xdstest.Open(r.calling(token), r.Address(t, "secureGRPCAddr"), xds.Delta, r.transport(roots, certificates...))
	if err != nil {
		return nil, err
	}
	t.Cleanup(stream.Close)
	_ = stream.Send(xdstest.Request{TypeURL: xds.ClusterType, Node: node}) // Recv gives the reason
	response, err := stream.Recv()
	if err == nil && len(response.Resources) == 0 {
		err = errors.New("no clusters were sent")
	}
	return stream, err
}
