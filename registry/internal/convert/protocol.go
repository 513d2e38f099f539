package convert

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/registry"
)

// ProtocolUDP is what [ParseProtocol] returns for a port that has to be left out of the mesh.
const ProtocolUDP registry.Protocol = "UDP"

// ParseProtocol is [registry.ParseProtocol], and knows UDP too.
func ParseProtocol(name string) (protocol registry.Protocol, known bool) {
	if strings.EqualFold(name, "udp") {
		return ProtocolUDP, true
	}
	return registry.ParseProtocol(name)
}

// portProtocol tells what a Service's TCP port carries.
func portProtocol(port *corev1.ServicePort) registry.Protocol {
	hint := port.Name
	if port.AppProtocol != nil {
		hint = *port.AppProtocol
	}
	switch hint = strings.ToLower(hint); {
	case hint == "kubernetes.io/h2c":
		return registry.ProtocolHTTP2
	case hint == "kubernetes.io/ws":
		return registry.ProtocolHTTP
	case hint == "kubernetes.io/wss":
		return registry.ProtocolTLS
	case strings.HasPrefix(hint, "grpc-web"):
		return registry.ProtocolGRPCWeb
	}
	prefix, _, _ := strings.Cut(hint, "-")
	if protocol, known := ParseProtocol(prefix); known {
		return protocol
	}
	switch port.Port {
	case 25, 53, 3306, 27017: // SMTP, DNS, MySQL and MongoDB, on which detection would hang or fail
		return registry.ProtocolTCP
	}
	return registry.ProtocolAuto
}

// Plaintext443 reports HTTP without TLS on the port that clients expect TLS on.
func (r *Report) Plaintext443(field string, port registry.Port) {
	if port.Number == 443 && port.Protocol.IsHTTP() {
		r.Warn(field, string(port.Protocol), "port 443 is declared to carry plaintext, which clients that use TLS on it will not send",
			"declare it as HTTPS or TLS if it is encrypted, and otherwise prefer another number")
	}
}

// isTCP checks a transport protocol, and reports whether the mesh carries it.
func (r *Report) isTCP(field string, protocol corev1.Protocol) bool {
	switch protocol {
	case "", corev1.ProtocolTCP:
		return true
	case corev1.ProtocolUDP, corev1.ProtocolSCTP:
	default:
		r.Invalid(field, string(protocol), "not a transport protocol",
			"use TCP, UDP or SCTP, and name protocols such as HTTP in appProtocol")
	}
	return false
}
