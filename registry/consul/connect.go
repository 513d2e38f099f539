package consul

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	maxReads       = 4            // of single services, at once
	maxConnections = maxReads + 3 // with the blocking queries
)

func parseAddress(address string, secure TLS) (*url.URL, error) {
	full := address
	if !strings.Contains(address, "://") {
		if full = "http://" + address; secure != (TLS{}) {
			full = "https://" + address
		}
	}
	u, err := url.Parse(full)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the address must be like http://127.0.0.1:8500 or https://consul.example.com:8501")
	case u.User != nil || u.RawQuery != "":
		return nil, errors.New("the address cannot hold credentials or a query: give the ACL token in a file")
	case u.Scheme == "http" && secure != (TLS{}):
		return nil, fmt.Errorf("the address %s would leave the TLS settings unused: start it with https://", address)
	}
	return u, nil
}

func newTransport(host string, secure TLS) *http.Transport {
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	return &http.Transport{
		MaxConnsPerHost:     maxConnections,
		MaxIdleConnsPerHost: maxConnections,
		IdleConnTimeout:     time.Minute,
		DialContext:         dialer.DialContext,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			config, err := secure.load(host)
			if err != nil {
				return nil, err
			}
			return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, network, address)
		},
	}
}

func (t TLS) load(host string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host}
	if t.ServerName != "" {
		config.ServerName = t.ServerName
	}
	if t.CAFile != "" {
		roots, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading the CA file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("the CA file %s holds no PEM certificate", t.CAFile)
		}
	}
	if (t.CertFile == "") != (t.KeyFile == "") {
		return nil, errors.New("a client certificate and its key go together: give both files")
	}
	if t.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading the client certificate %s: %w", t.CertFile, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// readToken returns no token for no path. An empty file is an error, since without a token Consul
// would answer with less rather than refuse.
func readToken(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("reading the ACL token: %w", err)
	}
	words := strings.Fields(strings.TrimPrefix(string(content), "\ufeff"))
	if len(words) != 1 {
		return "", fmt.Errorf("the file %s must hold the ACL token's secret ID and nothing else", path)
	}
	return words[0], nil
}
