package capture

import (
	"errors"
	"net/netip"
)

// A SidecarPlan says what to redirect to a pod's sidecar.
type SidecarPlan struct {
	// UID and GID are the proxy's. Traffic of either is not captured.
	UID, GID uint32
	// DNS sends port 53, UDP and TCP, to [DNSPort].
	DNS      bool
	Inbound  Inbound
	Outbound Outbound
	// ExcludedInterfaces are left alone in both directions.
	ExcludedInterfaces []string
	// VirtualInterfaces lead to nested machines or containers: what arrives there is outbound.
	VirtualInterfaces []string
}

// Inbound selects arriving TCP connections by destination port.
type Inbound struct {
	AllPorts      bool
	Ports         []uint16 // captured, unless AllPorts
	ExcludedPorts []uint16 // spared, if AllPorts
}

// Outbound selects leaving TCP connections. The first field that matches decides.
type Outbound struct {
	ExcludedPorts  []uint16
	ExcludedRanges []netip.Prefix
	Ports          []uint16
	AllRanges      bool
	Ranges         []netip.Prefix
}

// ParseSidecar returns the plan that a pod's annotations ask for, with the default user and group
// and without DNS capture: those follow from the proxy container. The error joins one
// [*AnnotationError] for each bad annotation.
func ParseSidecar(annotations map[string]string) (SidecarPlan, error) {
	r := reader{annotations: annotations}
	plan := SidecarPlan{UID: ProxyUID, GID: ProxyGID}

	if mode, set := annotations[InterceptionMode]; set && mode != "REDIRECT" {
		r.refuse(InterceptionMode, mode, "only REDIRECT is implemented")
	}

	if plan.Inbound.AllPorts = r.wildcard(IncludeInboundPorts); !plan.Inbound.AllPorts {
		plan.Inbound.Ports = list(&r, IncludeInboundPorts, parsePort)
	}
	plan.Inbound.ExcludedPorts = append(list(&r, ExcludeInboundPorts, parsePort), AgentPort, HealthPort, MetricsPort)

	plan.Outbound.ExcludedPorts = []uint16{AgentPort}
	if r.has(ExcludeOutboundPorts) {
		plan.Outbound.ExcludedPorts = list(&r, ExcludeOutboundPorts, parsePort)
	}
	plan.Outbound.ExcludedRanges = list(&r, ExcludeOutboundIPRanges, parseRange)
	plan.Outbound.Ports = list(&r, IncludeOutboundPorts, parsePort)
	if plan.Outbound.AllRanges = r.wildcard(IncludeOutboundIPRanges); !plan.Outbound.AllRanges {
		plan.Outbound.Ranges = list(&r, IncludeOutboundIPRanges, parseRange)
	}

	plan.ExcludedInterfaces = list(&r, ExcludeInterfaces, parseInterface)
	virtual := KubevirtInterfaces
	if r.has(RerouteVirtualInterfaces) {
		virtual = RerouteVirtualInterfaces
	}
	plan.VirtualInterfaces = list(&r, virtual, parseInterface)

	if len(r.errs) > 0 {
		return SidecarPlan{}, errors.Join(r.errs...)
	}
	return plan, nil
}

// An AmbientPlan says what to redirect to ztunnel, beyond all outbound TCP.
type AmbientPlan struct {
	// DNS sends port 53, UDP and TCP, to [DNSPort].
	DNS bool
	// BypassInbound lets plaintext reach the application directly.
	BypassInbound bool
	// VirtualInterfaces lead to nested machines or containers: what arrives there is outbound.
	VirtualInterfaces []string
}

// ParseAmbient returns the plan that a pod's annotations ask for; dns is the node's default. The plan
// is usable even with an error, for a pod that is already running: bad values count as absent.
func ParseAmbient(annotations map[string]string, dns bool) (AmbientPlan, error) {
	r := reader{annotations: annotations}
	plan := AmbientPlan{
		DNS:               r.boolean(AmbientDNSCapture, dns),
		BypassInbound:     r.boolean(BypassInboundCapture, false),
		VirtualInterfaces: list(&r, RerouteVirtualInterfaces, parseInterface),
	}
	return plan, errors.Join(r.errs...)
}
