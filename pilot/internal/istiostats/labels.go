package istiostats

import (
	"cmp"
	"strconv"
	"strings"
)

// Unknown is the value of a label that has none.
const Unknown = "unknown"

// A Label is one of a series.
type Label struct{ Name, Value string }

// Labels returns the standard labels of a sample that the proxy of self has counted.
func (s Sample) Labels(metric Metric, self Peer) []Label {
	peer := PeerOf(s.Principal, s.Subject)
	if endpoint, ok := parseEndpoint(s.Endpoint); s.Reporter == Waypoint {
		self = endpoint
	} else if ok {
		peer.Workload = endpoint.Workload // known even if the connection fails, and newer than a certificate
		peer.Principal = cmp.Or(peer.Principal, endpoint.Principal)
	}
	if peer.Principal == "" {
		self.Principal = ""
	}
	source, destination, security := self, peer, Unknown
	if s.Reporter != Source {
		source, destination, security = peer, self, "none"
		if peer.Principal != "" {
			security = "mutual_tls"
		}
	}
	service := s.service()
	name := service.name()
	if !strings.Contains(s.Cluster, "|") {
		name = s.Cluster // Kiali looks for PassthroughCluster and BlackHoleCluster here
	}

	labels := []Label{{"reporter", s.Reporter}}
	labels = source.appendLabels(labels, Source)
	labels = destination.appendLabels(labels, Destination)
	labels = append(labels,
		known("destination_service", service.Hostname),
		known("destination_service_name", name),
		known("destination_service_namespace", service.Namespace),
		Label{"connection_security_policy", security},
		Label{"response_flags", cmp.Or(s.Flags, "-")},
	)
	return append(labels, s.protocolLabels(metric)...)
}

func (p Peer) appendLabels(labels []Label, side string) []Label {
	return append(labels,
		known(side+"_workload", p.Name),
		known(side+"_workload_namespace", p.Namespace),
		known(side+"_principal", p.Principal),
		known(side+"_app", p.App),
		known(side+"_version", p.Version),
		known(side+"_canonical_service", p.CanonicalService),
		Label{side + "_canonical_revision", cmp.Or(p.CanonicalRevision, "latest")},
		known(side+"_cluster", p.Cluster),
	)
}

// The statuses that gRPC defines end here, and it reads any other as unknown.
const lastGRPCStatus, unknownGRPCStatus = 16, "2"

func (s Sample) protocolLabels(metric Metric) []Label {
	if strings.HasPrefix(string(metric), "tcp_") {
		return []Label{{"request_protocol", "tcp"}}
	}
	protocol, status := "http", s.GRPCStatus
	if status != "" {
		protocol = "grpc"
		if number, err := strconv.ParseUint(status, 10, 8); err != nil || number > lastGRPCStatus {
			status = unknownGRPCStatus
		}
	}
	return []Label{{"request_protocol", protocol}, {"response_code", cmp.Or(s.Code, "0")}, {"grpc_response_status", status}}
}

func known(name, value string) Label { return Label{name, cmp.Or(value, Unknown)} }
