package harness

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// APIServerOptions changes what StartAPIServer starts. The zero value suits most tests.
type APIServerOptions struct {
	WithoutIstioCRDs bool
	WithControllers  bool       // the caller runs a controller manager, which makes the service accounts that pods then need
	Audit            bool       // record requests for AuditLog
	IP               netip.Addr // where to listen: loopback by default, HostIP for pods to reach it
	Args             []string   // further flags, which override the harness's own
}

// APIServer is a real etcd and kube-apiserver, with RBAC and service-account
// tokens. Services get addresses in 10.96.0.0/16. No controller runs, so nothing
// makes EndpointSlices, and a deleted namespace never goes.
type APIServer struct {
	*Process

	Address    string // host:port
	Etcd       string // URL
	Kubeconfig string // path of an administrator's kubeconfig
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface
	// CAFile verifies the serving certificate, and SigningKeyFile signs service-account tokens.
	CAFile, SigningKeyFile string

	auditPath string
}

// StartAPIServer returns once the server is ready. That takes some seconds:
// use Shared to pay for it once per package.
func StartAPIServer(t testing.TB, options APIServerOptions) *APIServer {
	t.Helper()
	program := Program(t, "kube-apiserver")
	etcd := startEtcd(t)
	dir, port, token := t.TempDir(), FreePort(t), rand.Text()
	ip := cmp.Or(options.IP, netip.MustParseAddr("127.0.0.1"))
	s := &APIServer{
		Address:        HostPort(ip, port),
		Etcd:           etcd,
		CAFile:         filepath.Join(dir, "apiserver.crt"),
		SigningKeyFile: writeSigningKey(t),
		auditPath:      filepath.Join(dir, "audit.log"),
	}
	args := []string{
		"--etcd-servers=" + etcd,
		"--cert-dir=" + dir,
		"--bind-address=" + ip.String(),
		"--advertise-address=" + ip.String(),
		"--secure-port=" + strconv.Itoa(port),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--token-auth-file=" + WriteFile(t, "tokens.csv", token+",admin,admin,system:masters\n"),
		"--authorization-mode=RBAC",
		"--service-account-key-file=" + s.SigningKeyFile,
		"--service-account-signing-key-file=" + s.SigningKeyFile,
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--enable-priority-and-fairness=false",
		"--allow-privileged",
		"--feature-gates=SizeBasedListCostEstimate=false", // it needs etcd 3.4.31
	}
	if !options.WithControllers {
		args = append(args, "--disable-admission-plugins=ServiceAccount", "--endpoint-reconciler-type=none")
	}
	if options.Audit {
		args = append(args, "--audit-log-path="+s.auditPath, "--audit-policy-file="+WriteFile(t, "audit.yaml", auditPolicy))
	}
	s.Process = Start(t, Command{Path: program, Args: append(args, options.Args...), Env: []string{"GOGC=200"}})
	s.Await(t, "the API server's certificate", func() error {
		_, err := os.Stat(filepath.Join(dir, "apiserver.key")) // written after the certificate
		return err
	})
	s.connect(t, token)
	s.awaitReady(t)
	if !options.WithoutIstioCRDs {
		s.InstallIstioCRDs(t)
	}
	return s
}

func startEtcd(t testing.TB) (url string) {
	t.Helper()
	url = "http://" + Loopback(FreePort(t))
	Start(t, Command{Path: Program(t, "etcd"), Args: []string{
		"--data-dir=" + t.TempDir(),
		"--listen-client-urls=" + url,
		"--advertise-client-urls=" + url,
		"--listen-peer-urls=http://" + Loopback(0),
		"--unsafe-no-fsync",
	}, Env: []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}}).AwaitLog(t, "ready to serve client requests")
	return url
}

func writeSigningKey(t testing.TB) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	Must(t, err)
	return WriteFile(t, "signing.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
}

func (s *APIServer) connect(t testing.TB, token string) {
	t.Helper()
	ca, err := os.ReadFile(s.CAFile)
	Must(t, err)
	s.Config = &rest.Config{
		Host:            "https://" + s.Address,
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: ca},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	s.Kubeconfig = s.WriteKubeconfig(t, s.Address, token)
	s.Client, err = kubernetes.NewForConfig(s.Config)
	Must(t, err)
	s.Dynamic, err = dynamic.NewForConfig(s.Config)
	Must(t, err)
}

func (s *APIServer) awaitReady(t testing.TB) {
	t.Helper()
	s.Await(t, "the API server", func() error {
		if _, err := s.Client.Discovery().RESTClient().Get().AbsPath("/readyz").DoRaw(t.Context()); err != nil {
			return err
		}
		_, err := s.Client.CoreV1().Namespaces().Get(t.Context(), metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

// Restart kills the server if it still runs, and waits for a new one on the
// same address and data.
func (s *APIServer) Restart(t testing.TB) {
	t.Helper()
	s.Process.Restart(t)
	s.awaitReady(t)
}

// WriteKubeconfig returns the path of a kubeconfig that reaches the server at
// an address, its own or a relay's, with a token.
func (s *APIServer) WriteKubeconfig(t testing.TB, address, token string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: "https://" + address, CertificateAuthorityData: s.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path))
	return path
}

// Relay returns a relay to the server, and an administrator's kubeconfig that goes through it.
func (s *APIServer) Relay(t testing.TB) (relay *Relay, kubeconfig string) {
	t.Helper()
	relay = StartRelay(t, s.Address)
	return relay, s.WriteKubeconfig(t, relay.Address, s.Config.BearerToken)
}

// Token issues a token for a service account, which is made if need be. With
// no audience it is for the API server itself.
func (s *APIServer) Token(t testing.TB, namespace, account string, audiences ...string) string {
	t.Helper()
	return s.token(t, namespace, account, authenticationv1.TokenRequestSpec{Audiences: audiences})
}

// PodToken is Token bound to a pod, as the kubelet's are.
func (s *APIServer) PodToken(t testing.TB, namespace, account, pod string, audiences ...string) string {
	t.Helper()
	bound := &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod}
	return s.token(t, namespace, account, authenticationv1.TokenRequestSpec{Audiences: audiences, BoundObjectRef: bound})
}

func (s *APIServer) token(t testing.TB, namespace, account string, spec authenticationv1.TokenRequestSpec) string {
	t.Helper()
	s.Apply(t, namespace, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: "+account+"}}")
	request := &authenticationv1.TokenRequest{Spec: spec}
	issued, err := s.Client.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), account, request, metav1.CreateOptions{})
	Must(t, err)
	return issued.Status.Token
}
