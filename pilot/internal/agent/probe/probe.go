// Package probe runs an application's health checks on the kubelet's behalf.
//
// The kubelet has no mesh certificate, so under STRICT its HTTP and gRPC probes would be refused,
// and its TCP probes would only ever reach the sidecar. The injector therefore points each probe
// at the agent and lists the originals in an environment variable. Anyone may call the agent, so a
// caller picks only which listed probe runs, and learns only its status.
package probe

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Variable is the environment variable that holds a [Table] as JSON.
const Variable = "ISTIO_KUBE_APP_PROBERS"

const maxRedirects = 10 // the kubelet's

// A Table holds the original probes, with numeric ports, by the path at which the agent serves each.
type Table map[string]corev1.Probe

// ParseTable reads the value of [Variable].
func ParseTable(text string) (Table, error) {
	if text == "" {
		return Table{}, nil
	}
	var table Table
	if err := json.Unmarshal([]byte(text), &table); err != nil {
		return nil, fmt.Errorf("%s: %w", Variable, err)
	}
	for path, probe := range table {
		if port := portOf(probe); port < 1 || port > 65535 {
			return nil, fmt.Errorf("%s: %s needs an httpGet, tcpSocket or grpc action with a port number", Variable, path)
		}
	}
	return table, nil
}

func portOf(probe corev1.Probe) int32 {
	switch {
	case probe.HTTPGet != nil:
		return probe.HTTPGet.Port.IntVal
	case probe.TCPSocket != nil:
		return probe.TCPSocket.Port.IntVal
	case probe.GRPC != nil:
		return probe.GRPC.Port
	}
	return 0
}

// A Forwarder serves each probe of a table by running it.
type Forwarder struct {
	Table  Table
	Target netip.Addr // the workload's address
	Source netip.Addr // one that the redirection lets pass; the zero value where there is none
}

func (f Forwarder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	probe, ok := f.Table[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	ctx := r.Context()
	if probe.TimeoutSeconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second)
		defer cancel()
	}
	address := netip.AddrPortFrom(f.Target, uint16(portOf(probe))).String() // ParseTable checked the range
	var err error
	switch {
	case probe.HTTPGet != nil:
		err = f.get(ctx, address, probe.HTTPGet, r.UserAgent())
	case probe.GRPC != nil:
		err = f.checkHealth(ctx, address, probe.GRPC)
	default:
		err = f.connect(ctx, address)
	}
	if status, ok := errors.AsType[statusError](err); ok {
		w.WriteHeader(int(status)) // so that the pod's events show the application's own code
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

type statusError int

func (s statusError) Error() string { return fmt.Sprintf("HTTP status %d", int(s)) }

// Dial connects to an address of the workload, past its sidecar.
func (f Forwarder) Dial(ctx context.Context, address string) (net.Conn, error) {
	var dialer net.Dialer
	if f.Source.IsValid() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(f.Source, 0))
	}
	return dialer.DialContext(ctx, "tcp", address)
}

func (f Forwarder) connect(ctx context.Context, address string) error {
	conn, err := f.Dial(ctx, address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// get follows the kubelet's rules: any status below 400 passes, certificates are not verified, and
// redirects are followed as long as they stay on the host.
func (f Forwarder) get(ctx context.Context, address string, action *corev1.HTTPGetAction, userAgent string) error {
	target, err := url.Parse(action.Path)
	if err != nil {
		target = &url.URL{Path: action.Path}
	}
	target.Scheme, target.Host = "http", address
	if action.Scheme == corev1.URISchemeHTTPS {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	for name, value := range map[string]string{"User-Agent": userAgent, "Accept": "*/*"} {
		if request.Header.Values(name) == nil {
			request.Header.Set(name, value)
		}
	}
	request.Host = request.Header.Get("Host")

	transport := f.transport(action)
	defer transport.CloseIdleConnections()
	client := http.Client{
		Transport: transport,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			switch {
			case next.URL.Hostname() != target.Hostname():
				return http.ErrUseLastResponse
			case len(via) >= maxRedirects:
				return fmt.Errorf("stopped after %d redirects", maxRedirects)
			}
			return nil
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return statusError(response.StatusCode)
	}
	return nil
}

func (f Forwarder) transport(action *corev1.HTTPGetAction) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP2(true) // over TLS
	if ptr.Deref(action.Protocol, "") == corev1.HTTPProtocolHTTP2 {
		protocols.SetUnencryptedHTTP2(true)
	} else {
		protocols.SetHTTP1(true)
	}
	return &http.Transport{
		DialContext:        func(ctx context.Context, _, address string) (net.Conn, error) { return f.Dial(ctx, address) },
		TLSClientConfig:    unverifiedTLS(),
		Protocols:          &protocols,
		DisableKeepAlives:  true,
		DisableCompression: true,
	}
}

// unverifiedTLS accepts any certificate, as the kubelet does.
func unverifiedTLS() *tls.Config { return &tls.Config{InsecureSkipVerify: true} }

func (f Forwarder) checkHealth(ctx context.Context, address string, action *corev1.GRPCAction) error {
	security := insecure.NewCredentials()
	if ptr.Deref(action.Mode, "") == corev1.GRPCProbeModeTLS {
		security = credentials.NewTLS(unverifiedTLS())
	}
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(security), grpc.WithContextDialer(f.Dial))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	request := &healthv1.HealthCheckRequest{}
	if action.Service != nil {
		request.Service = *action.Service
	}
	response, err := healthv1.NewHealthClient(conn).Check(ctx, request)
	if err != nil {
		return err
	}
	if status := response.GetStatus(); status != healthv1.HealthCheckResponse_SERVING {
		return fmt.Errorf("the application reports %s", status)
	}
	return nil
}
