package jwks

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"
)

// MaxTimeout bounds one fetch, with its discovery and its redirects.
const MaxTimeout = 30 * time.Second

const (
	maxURLBytes    = 2048
	maxRedirects   = 5
	maxHeaderBytes = 64 << 10
)

// IsURL reports whether keys could be fetched from what is written.
func IsURL(written string) bool {
	u, err := url.Parse(written)
	return err == nil && len(written) <= maxURLBytes && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// A Fault is why keys cannot be fetched, in words for the author of the policy. It quotes nothing that a server sent.
type Fault struct{ Reason, Remedy string }

func (f Fault) Error() string { return f.Reason }

const checkURL = "check the URL"

var (
	errForbidden = Fault{
		"the host has no public address",
		"check the URL, write the keys in jwks, or have the mesh's operator list the host in --jwksAllow",
	}
	errDowngrade   = Fault{"the server leads from https to http", "give the https URL of the keys as jwksUri"}
	errRedirects   = Fault{fmt.Sprintf("the server redirects more than %d times", maxRedirects), checkURL}
	errNoDiscovery = Fault{"the issuer's /.well-known/openid-configuration gives no jwks_uri", "add jwksUri"}
)

// faultOf keeps back the text of an error, which may have an address, a certificate's names or bytes of a response.
func faultOf(err error) Fault {
	if fault, ok := errors.AsType[Fault](err); ok {
		return fault
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return errForbidden // the same answer, so that it does not tell which private names exist
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Fault{"the server's certificate is not trusted", "check the URL, or have the mesh's operator add the root to the control plane's trust store"}
	}
	switch {
	case errors.Is(err, errNoSet), errors.Is(err, errNoKeys), errors.Is(err, errTooLarge):
		return Fault{"the response: " + err.Error(), checkURL}
	case errors.Is(err, context.DeadlineExceeded):
		return Fault{"the server does not answer in time", "check the server, or raise the rule's timeout"}
	}
	return Fault{"the connection fails", "check the URL and the server; the control plane's log has the cause"}
}

// guardedTransport takes each request, and so each redirect, through the guard.
type guardedTransport struct {
	guard         Guard
	named, others *http.Transport
}

func newClient(guard Guard) *http.Client {
	roots := trustedRoots()
	transport := func(named bool) *http.Transport {
		// It is the address being dialled that is judged, so a name cannot resolve to another afterwards.
		dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
			if to, err := netip.ParseAddrPort(address); err != nil || !guard.permits(to.Addr(), named) {
				return errForbidden
			}
			return nil
		}}
		return &http.Transport{
			DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes,
			TLSClientConfig: &tls.Config{RootCAs: roots}, TLSHandshakeTimeout: MaxTimeout,
		}
	}
	t := guardedTransport{guard, transport(true), transport(false)}
	t.named.Proxy = http.ProxyFromEnvironment // for any other host, a proxy would hide the address from the guard
	return &http.Client{Transport: t, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if len(before) > maxRedirects {
			return errRedirects
		}
		return checkScheme(before[len(before)-1].URL.String(), next.URL.String())
	}}
}

// RoundTrip implements [http.RoundTripper].
func (t guardedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.guard.names(r.URL.Hostname()) {
		return t.named.RoundTrip(r)
	}
	return t.others.RoundTrip(r)
}

func checkScheme(from, to string) error {
	isSecure := func(address string) bool { return strings.HasPrefix(strings.ToLower(address), "https:") }
	if isSecure(from) && !isSecure(to) {
		return errDowngrade
	}
	return nil
}

func fetch(ctx context.Context, client *http.Client, r Request) (Set, error) {
	ctx, cancel := context.WithTimeout(ctx, min(r.Timeout, MaxTimeout))
	defer cancel()
	address := r.URL
	if r.Discover {
		var err error
		if address, err = discover(ctx, client, r.URL); err != nil {
			return "", err
		}
	}
	document, err := get(ctx, client, address)
	if err != nil {
		return "", err
	}
	set, _, err := parse(document, false)
	return set, err
}

// discover returns the URL of an OpenID issuer's keys.
func discover(ctx context.Context, client *http.Client, issuer string) (string, error) {
	document, err := get(ctx, client, strings.TrimSuffix(issuer, "/")+"/.well-known/openid-configuration")
	if err != nil {
		return "", err
	}
	var configuration struct {
		Keys string `json:"jwks_uri"`
	}
	if json.Unmarshal(document, &configuration) != nil || !IsURL(configuration.Keys) {
		return "", errNoDiscovery
	}
	return configuration.Keys, checkScheme(issuer, configuration.Keys)
}

func get(ctx context.Context, client *http.Client, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, Fault{fmt.Sprint("the server answers with status ", response.StatusCode), "check the URL and the server"}
	}
	return io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes+1))
}
