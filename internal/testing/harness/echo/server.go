package echo

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const drainLimit = 5 * time.Second

// Serve answers on a listener until ctx ends, and then closes it.
func Serve(ctx context.Context, listener net.Listener, name string, protocol Protocol) error {
	if protocol == HTTPS || protocol == TLS {
		certificate, err := selfSigned(name)
		if err != nil {
			return err
		}
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	}
	switch protocol {
	case HTTP, HTTPS:
		return serveHTTP(ctx, listener, name)
	case GRPC:
		return serveGRPC(ctx, listener, name)
	case TCP, TLS, ServerFirst:
		return serveLines(ctx, listener, name, protocol == ServerFirst)
	}
	return fmt.Errorf("unknown protocol %q", protocol)
}

func selfSigned(name string) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

func serveHTTP(ctx context.Context, listener net.Listener, name string) error {
	server := &http.Server{Handler: Handler(name), Protocols: new(http.Protocols), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.Background(), drainLimit)
	defer cancel()
	if server.Shutdown(draining) != nil {
		return server.Close()
	}
	return nil
}

// Handler is the HTTP backend, for tests that wrap it.
func Handler(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		reply := Reply{
			Name: name, Protocol: r.Proto, Method: r.Method, Host: r.Host, Path: r.RequestURI, Header: r.Header, Body: string(body),
			Local: fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)), Remote: r.RemoteAddr,
		}
		if r.TLS != nil {
			reply.SNI = r.TLS.ServerName
		}
		if delay, err := time.ParseDuration(r.URL.Query().Get("delay")); err == nil {
			select {
			case <-time.After(delay):
			case <-r.Context().Done():
			}
		}
		w.Header().Set("Content-Type", "application/json")
		if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
			w.WriteHeader(status)
		}
		_ = json.NewEncoder(w).Encode(reply)
	})
}

func serveLines(ctx context.Context, listener net.Listener, name string, greet bool) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		serving.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			answerLines(conn, name, greet)
		})
	}
}

func answerLines(conn net.Conn, name string, greet bool) {
	reply := Reply{Name: name, Protocol: "tcp", Local: conn.LocalAddr().String(), Remote: conn.RemoteAddr().String()}
	replies := json.NewEncoder(conn)
	if greet && replies.Encode(reply) != nil {
		return
	}
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		reply.Body = lines.Text()
		if secured, ok := conn.(*tls.Conn); ok {
			reply.SNI = secured.ConnectionState().ServerName
		}
		if replies.Encode(reply) != nil {
			return
		}
	}
}
