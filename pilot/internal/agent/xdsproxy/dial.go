// Package xdsproxy is the agent's authenticated connection to the control plane, and the relay that
// lends it to a local xDS client.
//
// Nothing is remembered between uses: each handshake asks for the current roots and each call
// reads the token file, so both can be replaced under a running agent.
package xdsproxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
)

// Config says how to reach the control plane and what to show it.
type Config struct {
	Address    string // host:port of its TLS listener
	ServerName string // expected in its certificate; empty means the address's host
	TokenFile  string
	Cluster    string // the cluster that can vouch for the token; empty means the control plane's own
}

// Dial returns a connection that is made on first use and remade whenever it breaks.
func Dial(config Config, roots func() *x509.CertPool) (*grpc.ClientConn, error) {
	if _, _, err := net.SplitHostPort(config.Address); err != nil {
		return nil, fmt.Errorf("discovery address %q: use host:port", config.Address)
	}
	token := tokenCredentials{file: config.TokenFile, cluster: config.Cluster}
	if _, err := token.read(); err != nil {
		return nil, err
	}
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = 200*time.Millisecond, 3*time.Second
	// With passthrough every attempt looks the name up afresh; gRPC's own resolver waits 30 s.
	return grpc.NewClient("passthrough:///"+config.Address,
		grpc.WithTransportCredentials(liveTLS{credentials.NewTLS(nil), roots}),
		grpc.WithAuthority(config.ServerName),
		grpc.WithPerRPCCredentials(token),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 20 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second, Timeout: 20 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
}

// liveTLS verifies the server against the roots of the moment.
type liveTLS struct {
	credentials.TransportCredentials
	roots func() *x509.CertPool
}

func (l liveTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return credentials.NewTLS(&tls.Config{RootCAs: l.roots(), MinVersion: tls.VersionTLS12}).ClientHandshake(ctx, authority, conn)
}

func (l liveTLS) Clone() credentials.TransportCredentials { return l }

type tokenCredentials struct {
	file    string
	cluster string
}

func (t tokenCredentials) read() (string, error) {
	content, err := os.ReadFile(t.file)
	if err != nil {
		return "", fmt.Errorf("read the service account token: %w", err)
	}
	token := strings.TrimSpace(string(content))
	if token == "" {
		return "", fmt.Errorf("the token file %s is empty", t.file)
	}
	return token, nil
}

func (t tokenCredentials) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, err := t.read()
	if err != nil {
		return nil, err
	}
	headers := map[string]string{"authorization": "Bearer " + token}
	if t.cluster != "" {
		headers["clusterid"] = t.cluster
	}
	return headers, nil
}

func (tokenCredentials) RequireTransportSecurity() bool { return true }
