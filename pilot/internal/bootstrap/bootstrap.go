// Package bootstrap writes the files that point a stock Envoy or a gRPC application at a control
// plane. Equal settings give equal bytes.
package bootstrap

import (
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const unixScheme = "unix://"

// A Server is where a client finds plaintext xDS: a Unix socket, or else a host and port.
type Server struct {
	Socket string // an absolute path
	Host   string
	Port   uint16
}

// ParseServer reads "host:port" or "unix:///path".
func ParseServer(address string) (Server, error) {
	if path, ok := strings.CutPrefix(address, unixScheme); ok && strings.HasPrefix(path, "/") {
		return Server{Socket: path}, nil
	}
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || host == "" || port == 0 {
		return Server{}, fmt.Errorf("%q is not a server's address: use host:port or unix:///path", address)
	}
	return Server{Host: host, Port: uint16(port)}, nil
}

// String returns the server as a gRPC target, which [ParseServer] accepts too.
func (s Server) String() string {
	if s.Socket != "" {
		return unixScheme + s.Socket
	}
	return net.JoinHostPort(s.Host, strconv.Itoa(int(s.Port)))
}

// protoJSON encodes with the field names that Envoy's documentation uses.
func protoJSON(message proto.Message) (json.RawMessage, error) {
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
}

// indent also removes the random spacing that protojson adds.
func indent[Document any](document Document) ([]byte, error) {
	text, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode bootstrap: %w", err)
	}
	return append(text, '\n'), nil
}
