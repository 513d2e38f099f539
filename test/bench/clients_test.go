package bench

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
	"github.com/fairway-mesh/fairway/xds"
)

const (
	addressType       = "type.googleapis.com/istio.workload.Address"
	authorizationType = "type.googleapis.com/istio.security.Authorization"
)

// plaintext gives a proxy the large windows that Envoy has.
func (t *trial) plaintext() xdstest.Options {
	const window = 16 << 20
	return xdstest.Options{
		Address: t.address,
		Dial:    []grpc.DialOption{grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window)},
	}
}

// withTokens returns sidecars for the TLS port, each with a token that the API server issued.
func (t *trial) withTokens(n int) []xdstest.Options {
	secret, err := t.mesh.API.Client.CoreV1().Secrets(fleet.RootNamespace).Get(t.Context(), "istio-ca-secret", metav1.GetOptions{})
	harness.Must(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "istiod." + fleet.RootNamespace + ".svc"}
	config.RootCAs.AppendCertsFromPEM(secret.Data["ca-cert.pem"])

	all := t.mesh.Sidecars(n, t.plaintext())
	fleet.InParallel(t, n, func(i int) error {
		token, err := t.mesh.Token(t.Context(), fleet.Pod(i).Service())
		all[i].Address = t.tlsAddress
		all[i].Dial = append(slices.Clip(all[i].Dial), grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithPerRPCCredentials(bearer(token)))
		return err
	})
	return all
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b), "clusterid": "Kubernetes"}, nil
}

func (bearer) RequireTransportSecurity() bool { return true }

func (t *trial) ztunnels(n int) []xdstest.Options {
	all := make([]xdstest.Options, n)
	for i := range all {
		all[i] = t.plaintext()
		all[i].Node, all[i].Subscribe = fleet.ZtunnelNode(i), map[string][]string{addressType: nil, authorizationType: nil}
	}
	return all
}

func workloadName(p fleet.Pod) string {
	return "Kubernetes//Pod/" + p.Service().Namespace() + "/" + p.Name()
}

// verify checks that the figures are earned: each proxy holds all that is in its scope.
func (t *trial) verify() {
	for _, p := range t.fleet {
		p.Await(t, "the whole mesh", func(held xdstest.Config) error {
			if p.Options.Subscribe != nil {
				if got, want := len(held[addressType]), t.mesh.Pods+t.mesh.Services; got < want {
					return fmt.Errorf("%d of %d workloads and Services", got, want)
				}
				return nil
			}
			return t.verifySidecar(p.Namespace, held)
		})
	}
}

func (t *trial) verifySidecar(namespace string, held xdstest.Config) error {
	inScope := 0
	for service := range fleet.Service(t.mesh.Services) {
		if t.scoped && service.Namespace() != namespace {
			continue
		}
		inScope++
		if pod := fleet.Pod(service * fleet.PodsPerService); !held.Has(xds.EndpointType, service.Cluster(), pod.IP(), (pod + 1).IP()) {
			return fmt.Errorf("it lacks an endpoint of %s", service.Name())
		}
	}
	if got := len(held[xds.EndpointType]); t.scoped && !t.moreEndpoints && got != inScope {
		return fmt.Errorf("it has the endpoints of %d Services, and %d are in its scope", got, inScope)
	}
	return nil
}
