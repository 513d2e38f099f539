// Package echo holds test backends that say who they are and what they
// received, with clients and a steady load for them. It does not depend on
// package testing, so that programs can use it too.
package echo

import (
	"fmt"
	"net/http"
)

// Protocol is what a backend speaks.
type Protocol string

// The protocols.
const (
	// HTTP is HTTP/1.1 and h2c on one port. The query parameters "status" and
	// "delay" (such as 2s) shape the response.
	HTTP Protocol = "http"
	// HTTPS is HTTP behind a self-signed certificate.
	HTTPS Protocol = "https"
	// GRPC answers GRPCMethod.
	GRPC Protocol = "grpc"
	// TCP answers each line with a line.
	TCP Protocol = "tcp"
	// ServerFirst is TCP, but sends one reply before it reads anything.
	ServerFirst Protocol = "server-first"
	// TLS is TCP behind a self-signed certificate.
	TLS Protocol = "tls"
)

// Reply is a backend's account of one request.
type Reply struct {
	Name          string // the backend's own
	Protocol      string // "HTTP/1.1", "HTTP/2.0", "grpc" or "tcp"
	Method        string
	Host          string
	Path          string // with the query
	Header        http.Header
	Body          string
	SNI           string
	Local, Remote string // the connection's ends, as the backend saw them

	// ResponseHeader is filled in by the HTTP client.
	ResponseHeader http.Header `json:"-"`
}

// From returns an error unless the named backend sent the reply.
func (r Reply) From(name string) error {
	if r.Name != name {
		return fmt.Errorf("answered by %q, want %q", r.Name, name)
	}
	return nil
}
