package inspect

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A request is what a [Question] has a caller send.
type request struct {
	scheme string // empty until the port's protocol has decided
	host   string
	port   uint16 // zero until the service or the scheme has decided
	source netip.Addr

	http      served.Request
	needsHTTP bool // the question has something that only a request can have
}

var defaultPorts = map[string]uint16{"http": 80, "grpc": 80, "https": 443, "tls": 443, "tcp": 0}

func (q Question) request() (r request, err error) {
	text := q.Name
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	target, err := url.Parse(text)
	if err != nil || target.User != nil || target.Hostname() == "" {
		return r, badQuestion("%q is not a host:port, or a URL without a user", q.Name)
	}
	r.scheme, r.host = target.Scheme, strings.TrimSuffix(strings.ToLower(target.Hostname()), ".")
	if _, known := defaultPorts[r.scheme]; !known && r.scheme != "" {
		return r, badQuestion("%q is no scheme that can be followed: use http, https, grpc, tls or tcp", r.scheme)
	}
	port, err := strconv.ParseUint(target.Port(), 10, 16)
	if target.Port() != "" && (err != nil || port == 0) {
		return r, badQuestion("%q is not a port from 1 to 65535", target.Port())
	}
	r.port = uint16(port)
	r.source, err = netip.ParseAddr(q.SourceIP)
	if err != nil && q.SourceIP != "" {
		return r, badQuestion("%q is not an IP address", q.SourceIP)
	}
	// The path goes as it is written, since how a proxy normalizes it may be the very question.
	path, _, _ := strings.Cut(text[strings.Index(text, "//")+2:], "#")
	path = strings.TrimPrefix(path[strings.IndexAny(path+"/", "/?"):], "/")
	r.needsHTTP = path != "" || q.Method+q.Claims != "" || len(q.Headers) > 0
	if r.needsHTTP && (r.scheme == "tcp" || r.scheme == "tls") {
		return r, badQuestion("a connection by %s has no path, method, headers or token", r.scheme)
	}
	r.http.Headers = map[string]string{served.AuthorityHeader: target.Host, served.PathHeader: "/" + path}
	return r, r.readHTTP(q)
}

func (r *request) readHTTP(q Question) error {
	headers, method := r.http.Headers, http.MethodGet
	if r.scheme == "grpc" {
		method, headers["content-type"], headers["te"] = http.MethodPost, "application/grpc", "trailers"
	}
	headers[served.MethodHeader] = cmp.Or(strings.ToUpper(q.Method), method)
	if !httpguts.ValidHeaderFieldName(headers[served.MethodHeader]) {
		return badQuestion("%q is not a method", q.Method)
	}
	if headers[served.MethodHeader] == http.MethodConnect {
		return badQuestion("a %s request cannot be followed", http.MethodConnect)
	}
	given := map[string]bool{}
	for _, line := range q.Headers {
		name, value, found := strings.Cut(line, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return badQuestion("%q is not a header: write 'name: value'", name)
		}
		name, value = strings.ToLower(name), strings.TrimSpace(value)
		switch {
		case name == "host":
			name = served.AuthorityHeader
		case given[name] && name == "cookie":
			value = headers[name] + "; " + value
		case given[name]:
			value = headers[name] + "," + value
		}
		headers[name], given[name] = value, true
	}
	placed := strings.Contains(q.Name+strings.Join(q.Headers, ""), served.TokenMark)
	if q.Claims == "" && placed {
		return badQuestion("%s stands for a token, which needs claims", served.TokenMark)
	}
	if q.Claims == "" {
		return nil
	}
	r.http.Claims = new(structpb.Struct)
	if protojson.Unmarshal([]byte(q.Claims), r.http.Claims) != nil {
		return fmt.Errorf("%w: the claims are not a JSON object", ErrBadQuestion)
	}
	if !placed && given["authorization"] {
		return badQuestion("the header authorization is taken: write %s where the token goes", served.TokenMark)
	}
	if !placed {
		headers["authorization"] = "Bearer " + served.TokenMark
	}
	return nil
}

// A JWT has two JSON objects and a signature.
var jwtPattern = regexp.MustCompile(`eyJ[\w-]+\.(eyJ[\w-]+)\.[\w-]*`)

func (q Question) withoutToken() (Question, error) {
	tokens := jwtPattern.FindAllStringSubmatch(q.Name+" "+strings.Join(q.Headers, " "), -1)
	if len(tokens) == 0 {
		return q, nil
	}
	payload, err := base64.RawURLEncoding.DecodeString(tokens[0][1])
	if err != nil || q.Claims != "" || slices.ContainsFunc(tokens, func(other []string) bool { return other[0] != tokens[0][0] }) {
		return q, fmt.Errorf("%w: a request can have one token, given either whole and well-formed, or by its claims", ErrBadQuestion)
	}
	q.Claims, q.Name, q.Headers = string(payload), jwtPattern.ReplaceAllLiteralString(q.Name, served.TokenMark), slices.Clone(q.Headers)
	for i, line := range q.Headers {
		q.Headers[i] = jwtPattern.ReplaceAllLiteralString(line, served.TokenMark)
	}
	return q, nil
}

// complete settles the port and the scheme that the question leaves open, by a service's ports if it has any.
func (r *request) complete(ports []aggregate.Port) error {
	if r.port == 0 {
		switch {
		case defaultPorts[r.scheme] != 0:
			r.port = defaultPorts[r.scheme]
		case len(ports) == 0 && r.scheme == "":
			r.port = defaultPorts["http"]
		case len(ports) != 1:
			return badQuestion("name a port, as in %s:PORT", r.host)
		default:
			r.port = ports[0].Number
			if r.http.Headers[served.AuthorityHeader] == r.host && r.port != defaultPorts["http"] {
				r.http.Headers[served.AuthorityHeader] = net.JoinHostPort(r.host, strconv.Itoa(int(r.port)))
			}
		}
	}
	if r.scheme != "" {
		return nil
	}
	protocol := map[uint16]registry.Protocol{443: registry.ProtocolTLS}[r.port]
	if i := slices.IndexFunc(ports, func(p aggregate.Port) bool { return p.Number == r.port }); i >= 0 {
		protocol = ports[i].Protocol
	}
	switch {
	case protocol == registry.ProtocolTLS:
		r.scheme = "https"
	case protocol == registry.ProtocolTCP && !r.needsHTTP:
		r.scheme = "tcp"
	default:
		r.scheme = "http"
	}
	return nil
}

// stream returns the connection that carries the request, without its addresses.
func (r request) stream() served.Stream {
	s := served.Stream{Source: r.source, Port: r.port}
	if r.scheme != "tcp" && r.scheme != "tls" {
		s.Request = &r.http
	}
	if r.scheme == "https" || r.scheme == "tls" {
		s.TLS = []served.Handshake{{}}
		if _, err := netip.ParseAddr(r.host); err != nil {
			s.TLS[0].SNI = r.host
		}
	}
	return s
}

func (r request) String() string {
	target := r.scheme + "://" + r.host
	if r.port != defaultPorts[r.scheme] || strings.Contains(r.host, ":") {
		target = r.scheme + "://" + net.JoinHostPort(r.host, strconv.Itoa(int(r.port)))
	}
	if r.stream().Request == nil {
		return target
	}
	return r.http.Headers[served.MethodHeader] + " " + target + r.http.Headers[served.PathHeader]
}
