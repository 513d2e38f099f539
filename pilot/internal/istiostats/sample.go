package istiostats

import "strings"

// The values of the label "reporter".
const (
	Source      = "source"
	Destination = "destination"
	Waypoint    = "waypoint" // neither end: the peer is the caller, and the endpoint the server
)

// A Sample is what Envoy knows of a request or a connection. A client can choose none of it.
type Sample struct {
	Reporter   string
	Cluster    string
	Service    string // a packed [Service], unless the cluster's name says it all
	Code       string
	GRPCStatus string // empty unless the request is gRPC
	Flags      string
	Endpoint   string // see [Peer.AsEndpoint]
	Principal  string // the URI in the peer's certificate
	Subject    string // of that certificate; the only field that may hold a space
}

func (s *Sample) fields() []*string {
	return []*string{&s.Reporter, &s.Cluster, &s.Service, &s.Code, &s.GRPCStatus, &s.Flags, &s.Endpoint, &s.Principal, &s.Subject}
}

// String packs the sample. With Envoy's operators in the fields, it gives the format of the tag.
func (s Sample) String() string { return pack(s.fields(), " ") }

// ParseSample is the inverse of [Sample.String].
func ParseSample(text string) (s Sample, ok bool) {
	fields := s.fields()
	ok = unpack(strings.SplitN(text, " ", len(fields)), fields)
	return s, ok && (s.Reporter == Source || s.Reporter == Destination || s.Reporter == Waypoint)
}

func pack(fields []*string, separator string) string {
	values := make([]string, len(fields))
	for i, field := range fields {
		values[i] = *field
	}
	return strings.Join(values, separator)
}

func unpack(values []string, fields []*string) bool {
	if len(values) < len(fields) {
		return false
	}
	for i, field := range fields {
		*field = values[i]
	}
	return true
}

// A Service is the destination of a request.
type Service struct{ Namespace, Hostname string }

// String packs the service.
func (s Service) String() string { return clean(s.Namespace) + "/" + clean(s.Hostname) }

// service returns the sample's destination, or the zero value if its cluster belongs to none.
func (s Sample) service() Service {
	if namespace, hostname, found := strings.Cut(s.Service, "/"); found {
		return Service{namespace, hostname}
	}
	parts := strings.Split(s.Cluster, "|") // direction, port, subset, hostname
	if len(parts) < 4 {
		return Service{}
	}
	service := Service{Hostname: parts[3]}
	if labels := strings.Split(service.Hostname, "."); len(labels) > 3 && labels[2] == "svc" {
		service.Namespace = labels[1]
	}
	return service
}

// name returns a Kubernetes Service's own name, and any other's hostname.
func (s Service) name() string {
	if name, rest, _ := strings.Cut(s.Hostname, "."); strings.HasPrefix(rest, s.Namespace+".svc.") {
		return name
	}
	return s.Hostname
}
