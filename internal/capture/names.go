// Package capture says which of a pod's traffic goes through its proxy. It holds the ports, labels
// and annotations that the injector, the proxies and the node agent must agree on, all of them
// Istio's, and parses the annotations into plans. It touches neither Kubernetes nor the kernel.
package capture

// Ports that a sidecar or ztunnel listens on inside the pod.
const (
	OutboundPort = 15001 // receives the connections that the pod opens
	InboundPort  = 15006 // receives the connections that the pod is sent
	TunnelPort   = 15008 // HBONE; dialled directly, so never redirected
	AgentPort    = 15020 // the sidecar agent: rewritten probes and metrics
	HealthPort   = 15021
	DNSPort      = 15053
	MetricsPort  = 15090
)

// The user and group that a sidecar runs as by default. Their traffic is not captured.
const (
	ProxyUID = 1337
	ProxyGID = 1337
)

// Source addresses of a sidecar's connections to its own application, which are not captured.
const (
	InboundSourceV4 = "127.0.0.6"
	InboundSourceV6 = "::6"
)

// What marks a pod as having a sidecar.
const (
	ProxyContainer = "istio-proxy"
	// InitContainer, where Istio injected one, installs the pod's rules by itself.
	InitContainer    = "istio-init"
	StatusAnnotation = "sidecar.istio.io/status"
	// InjectKey is both a label and an annotation. The label wins.
	InjectKey = "sidecar.istio.io/inject"

	// TemplatesAnnotation chooses the kind of proxy, and ProxyConfigAnnotation holds its settings.
	TemplatesAnnotation   = "inject.istio.io/templates"
	ProxyConfigAnnotation = "proxy.istio.io/config"

	// Variables of the proxy container.
	DNSCaptureEnv   = "ISTIO_META_DNS_CAPTURE"
	IdleTimeoutEnv  = "ISTIO_META_IDLE_TIMEOUT"
	HTTP10Env       = "ISTIO_META_HTTP10"
	DisableEnvoyEnv = "DISABLE_ENVOY"
)

// The label, and its value, of a workload that accepts the mesh's mutual TLS.
const (
	TLSModeLabel = "security.istio.io/tlsMode"
	TLSModeIstio = "istio"
)

// The label, and its value, of a workload whose own proxy accepts HBONE.
const (
	TunnelLabel = "networking.istio.io/tunnel"
	TunnelHTTP  = "http"
)

// Annotations that shape a [SidecarPlan].
const (
	IncludeInboundPorts     = "traffic.sidecar.istio.io/includeInboundPorts"
	ExcludeInboundPorts     = "traffic.sidecar.istio.io/excludeInboundPorts"
	IncludeOutboundPorts    = "traffic.sidecar.istio.io/includeOutboundPorts"
	ExcludeOutboundPorts    = "traffic.sidecar.istio.io/excludeOutboundPorts"
	IncludeOutboundIPRanges = "traffic.sidecar.istio.io/includeOutboundIPRanges"
	ExcludeOutboundIPRanges = "traffic.sidecar.istio.io/excludeOutboundIPRanges"
	ExcludeInterfaces       = "traffic.sidecar.istio.io/excludeInterfaces"
	KubevirtInterfaces      = "traffic.sidecar.istio.io/kubevirtInterfaces"
	InterceptionMode        = "sidecar.istio.io/interceptionMode"
	// RerouteVirtualInterfaces supersedes KubevirtInterfaces, and applies to ambient pods too.
	RerouteVirtualInterfaces = "istio.io/reroute-virtual-interfaces"
)

// The label that puts a namespace or pod in the ambient mesh, and its values.
const (
	DataplaneModeLabel = "istio.io/dataplane-mode"
	DataplaneAmbient   = "ambient"
	DataplaneNone      = "none"
)

// The annotation in which the node agent reports on an ambient pod, and its values.
const (
	RedirectionAnnotation = "ambient.istio.io/redirection"
	// RedirectionEnabled means that the rules are in place and that ztunnel has taken the pod.
	RedirectionEnabled = "enabled"
	// RedirectionPending means that the rules are in place, but lead nowhere yet.
	RedirectionPending = "pending"
)

// Annotations that shape an [AmbientPlan].
const (
	AmbientDNSCapture    = "ambient.istio.io/dns-capture"
	BypassInboundCapture = "ambient.istio.io/bypass-inbound-capture"
)

// Source addresses that the node gives the kubelet's probes, so that an ambient pod can tell them
// from traffic that policy applies to.
const (
	ProbeSourceV4 = "169.254.7.127"
	ProbeSourceV6 = "fd16:9254:7127:1337:ffff:ffff:ffff:ffff"
)
