package echo

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// Call makes one request.
type Call func(context.Context) (Reply, error)

// Once makes the call, and gives up on it after 20 seconds.
func (c Call) Once(ctx context.Context) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	return c(ctx)
}

// Request describes a request to a backend.
type Request struct {
	Protocol Protocol // HTTP by default
	Address  string   // the host:port to connect to
	Host     string   // the Host header, authority or SNI; Address by default
	Method   string
	Path     string
	Header   http.Header
	H2C      bool
	// Dial connects from somewhere else, such as a pod.
	Dial func(ctx context.Context, network, address string) (net.Conn, error) `json:"-"`
}

// StatusError is an HTTP response whose status is not 200.
type StatusError struct {
	Code   int
	Header http.Header
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Code, e.Body) }

// Do is a Call that makes the request on a new connection, and never retries it.
func (r Request) Do(ctx context.Context) (Reply, error) {
	if r.Dial == nil {
		r.Dial = new(net.Dialer).DialContext
	}
	conn, err := r.Dial(ctx, "tcp", r.Address)
	if err != nil {
		return Reply{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	stream := conn
	if r.Protocol == TLS || r.Protocol == HTTPS {
		name := cmp.Or(r.Host, r.Address)
		if host, _, err := net.SplitHostPort(name); err == nil {
			name = host
		}
		stream = tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true}) // backends sign their own certificates
	}
	switch r.Protocol {
	case "", HTTP, HTTPS:
		return r.overHTTP(ctx, stream)
	case GRPC:
		return r.overGRPC(ctx, stream)
	case TCP, TLS:
		return Exchange(stream, "hello")
	case ServerFirst:
		return readReply(stream)
	}
	return Reply{}, fmt.Errorf("unknown protocol %q", r.Protocol)
}

// Exchange sends a line to a TCP backend and reads its reply.
func Exchange(conn net.Conn, line string) (Reply, error) {
	if _, err := fmt.Fprintln(conn, line); err != nil {
		return Reply{}, err
	}
	return readReply(conn)
}

func readReply(from io.Reader) (Reply, error) {
	var reply Reply
	err := json.NewDecoder(from).Decode(&reply)
	return reply, err
}

func (r Request) overHTTP(ctx context.Context, conn net.Conn) (Reply, error) {
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		Protocols:   new(http.Protocols),
	}
	transport.Protocols.SetHTTP1(!r.H2C)
	transport.Protocols.SetUnencryptedHTTP2(r.H2C)
	request, err := http.NewRequestWithContext(ctx, r.Method, "http://"+cmp.Or(r.Host, r.Address)+r.Path, nil)
	if err != nil {
		return Reply{}, err
	}
	if r.Header != nil {
		request.Header = r.Header
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Reply{}, err
	}
	return ReadResponse(response)
}

// ReadResponse reads and closes the response of an HTTP backend.
func ReadResponse(response *http.Response) (Reply, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return Reply{}, err
	}
	if response.StatusCode != http.StatusOK {
		return Reply{}, &StatusError{Code: response.StatusCode, Header: response.Header, Body: string(body)}
	}
	reply := Reply{ResponseHeader: response.Header}
	err = json.Unmarshal(body, &reply)
	return reply, err
}

func (r Request) overGRPC(ctx context.Context, conn net.Conn) (Reply, error) {
	client, err := grpc.NewClient("passthrough:///"+r.Address,
		grpc.WithAuthority(cmp.Or(r.Host, r.Address)),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return conn, nil }))
	if err != nil {
		return Reply{}, err
	}
	defer client.Close()
	for key, values := range r.Header {
		for _, value := range values {
			ctx = metadata.AppendToOutgoingContext(ctx, key, value)
		}
	}
	return CallGRPC(client)(ctx)
}
