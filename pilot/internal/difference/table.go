package difference

import (
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// Table lists every intended difference. To add one, write its row here and an object that it touches
// in examples_test.go, and run this package's tests with -update.
var Table = []Row{
	// What is not served.
	{
		ID: "unsupported", securityByKind: true, Case: "A kind or a field is reported as unsupported",
		Istiod: "acts on it", Fairway: "does not, and a security policy fails closed",
		find: problems(registry.Unsupported),
	},
	{
		ID: "invalid", securityByKind: true, Case: "An object is reported as invalid",
		Istiod: "does not validate what it reads, and serves what it can of it", Fairway: "leaves it out, and a security policy fails closed",
		find: problems(registry.Invalid),
	},

	// Who owns a name or an address.
	{
		ID: "entry-over-service", Security: true, Case: "A ServiceEntry has the hostname of another namespace's Service",
		Istiod: "gives it the hostname for clients in its namespace, and for any that do not see the Service", Fairway: "takes nothing from it for that hostname",
		find: conflicts(losesToServiceElsewhere),
	},
	{
		ID: "entry-beside-service", Security: true, Case: "A ServiceEntry has the hostname of a Service in its namespace",
		Istiod: "adds its endpoints and identities to the Service's, on ports of the same name", Fairway: "takes nothing from it for that hostname",
		find: conflicts(losesToServiceBesideIt),
	},
	{
		ID: "reserved", Security: true, Case: "A ServiceEntry has or covers a Service's short name or ClusterIP, or takes all of a Service's port for want of an address",
		Istiod: "lets it take that traffic", Fairway: "keeps the name or the address for the Service",
		find: either(conflicts(entryLosesBy(aggregate.RuleReservedName, aggregate.RuleReservedAddress)), hosts(takesAServicesPort)),
	},
	{
		ID: "entries-merge", Case: "ServiceEntries of one namespace share a hostname",
		Istiod:  "pools their endpoints by port name, and merges their ports only if resolution, selector, labels and `exportTo` agree",
		Fairway: "merges both by port number, and takes nothing from one of another resolution or location",
		find:    either(conflicts(entryLosesBy(aggregate.RuleCannotMerge)), hosts(mergesOtherwise)),
	},
	{
		ID: "cluster-ports", Case: "A Service's ports differ between clusters",
		Istiod: "serves only the first cluster's ports, and matches endpoints by port name", Fairway: "serves every cluster's ports, by number",
		find: conflicts(portsDifferBetweenClusters),
	},

	// Services and ServiceEntries.
	{
		ID: "port-protocols", Case: "Two services give one port of a workload different protocols",
		Istiod: "serves it inbound with either one", Fairway: "serves it as the better ranked service says",
		find: disagreeAboutProtocol,
	},
	{
		ID: "headless-by-address", Case: "A pod of a headless Service is called by its address on an HTTP port",
		Istiod: "takes it for an unknown destination, and sends plaintext", Fairway: "sends it to the Service's cluster, with mutual TLS",
		find: hosts(isHeadlessHTTP),
	},
	{
		ID: "mixed-endpoints", Security: true, Case: "Only some endpoints of a headless Service, or behind a `PASSTHROUGH` rule, accept mutual TLS",
		Istiod: "uses it with all of them or with none", Fairway: "uses it with those that accept it",
		find: either(hosts(isHeadless), policies(passesThrough)),
	},
	{
		ID: "grpc-web", Case: "A port is declared gRPC-Web",
		Istiod: "may translate to gRPC in the client's sidecar too", Fairway: "translates only in the server's sidecar",
		find: hosts(speaksGRPCWeb),
	},
	{
		ID: "tcp-entry-beside-http", Case: "A TCP port of a ServiceEntry has no address, and other hosts speak HTTP on that port",
		Istiod: "takes an HTTP request for any other host for unknown", Fairway: "sends it to the entry",
		find: hosts(takesWholeTCPPort),
	},
	{
		ID: "entry-addresses", Case: "A ServiceEntry with an HTTP port has several addresses",
		Istiod: "knows only one of them as a request's host", Fairway: "knows them all",
		find: hosts(hasSeveralHTTPAddresses),
	},
	{
		ID: "address-ranges", Case: "A ServiceEntry or a route has an address range",
		Istiod:  "takes for unknown what the narrowest range does not match, and detects no protocol inside a range",
		Fairway: "offers it to the port's other hosts, and detects the protocol",
		find:    either(objectsOf(hosts(hasRange)), objects(matchesSubnets)),
	},
	{
		ID: "tls-by-name", Case: "A TLS port of a ServiceEntry has an automatic address, or shares its address with another host",
		Istiod: "goes by the address alone", Fairway: "also goes by the server name, so a client that dials the real address is served",
		find: either(hosts(mayGetAutomaticTLSAddress), sharesTLSAddress),
	},
	{
		ID: "dns-retry", Case: "The lookup of a ServiceEntry's host fails",
		Istiod:  "waits up to 75 s for an answer, and has it tried again after a minute",
		Fairway: "waits up to 7 s, has it tried again after a second, and backs off to a minute",
		find:    hosts(resolvesByDNS),
	},

	// VirtualService.
	{
		ID: "second-virtual-service", Case: "Several VirtualServices match one host",
		Istiod: "tries the next where one has no route for the client and port, and joins their TCP and TLS routes", Fairway: "uses only the best one",
		find: routesBesideAnother,
	},
	{
		ID: "host-under-wildcard", Case: "A VirtualService names a host that only a wildcard ServiceEntry covers",
		Istiod: "applies its HTTP routes on port 80 only", Fairway: "applies them on each of the entry's ports",
		find: objects(namesHostUnderWildcard),
	},
	{
		ID: "destination-port", Case: "A destination names no port, and its service has only one",
		Istiod: "fails the route if the request came to another port", Fairway: "uses the service's port",
		find: objects(leavesOutAnotherPort),
	},
	{
		ID: "alias-destination", Case: "A destination is an ExternalName Service",
		Istiod: "may fail the route, unless the Service lists the port", Fairway: "follows it to its target",
		find: objects(leadsToAlias),
	},
	{
		ID: "unmatched-tls", Case: "A TLS connection to a host matches none of its `tls` routes",
		Istiod: "takes it for an unknown destination", Fairway: "sends it to the host",
		find: objects(hasTLSRoutes),
	},
	{
		ID: "header-values", Case: "A header value is empty, or holds a `%`",
		Istiod: "has Envoy drop an empty one, and expand `%VARIABLES%`", Fairway: "sends it as written",
		find: httpRoutes(writesSpecialValue),
	},
	{
		ID: "header-edits", Case: "A route and its only destination both edit headers",
		Istiod: "keeps a header that the route sets and the destination removes, and the route's `Host`", Fairway: "applies the route's edits and then the destination's",
		find: httpRoutes(editsTwice),
	},
	{
		ID: "match-spellings", Case: "A match tests the header `host`, names `gateways` beside a source, or has a `withoutHeaders` test that an empty value passes",
		Istiod:  "passes the name on as it is, ignores the source, and reads a missing header as empty",
		Fairway: "tests the request's authority, tests the source too, and lets a request without the header match",
		find:    httpRoutes(matchesOtherwise),
	},
	{
		ID: "redirect-port", Case: "A redirect asks for its scheme's own port",
		Istiod: "keeps a port that the request's `Host` has", Fairway: "replaces it",
		find: httpRoutes(redirectsToSchemePort),
	},
	{
		ID: "delegate-source", Case: "A route with `sourceNamespace` has a delegate",
		Istiod: "drops that condition from the delegate's matches", Fairway: "keeps it",
		find: httpRoutes(delegatesBySource),
	},

	// DestinationRule.
	{
		ID: "second-destination-rule", Case: "Several DestinationRules of a namespace have one host and differ in `exportTo`, or one has a workload selector",
		Istiod: "may keep them apart, and may hide other rules behind one that does not select the client", Fairway: "merges those that apply to the client",
		find: either(exportedOtherwise, objects(selectsClients)),
	},
	{
		ID: "hashing", Case: "A rule has `consistentHash`",
		Istiod:  "retries on another endpoint if the host has no VirtualService, may lose a port's own key, and lets a ring grow to 8 million entries",
		Fairway: "always uses the key, keeps a retry's affinity, and [limits](limits.md) the ring",
		find:    policies(hashes),
	},
	{
		ID: "locality-weights", Case: "Endpoints fail over by locality",
		Istiod: "picks a locality by weight and then an endpoint in it", Fairway: "balances over all the endpoints of a priority",
		find: either(policies(detectsOutliers), hosts(prefersNearEndpoints)),
	},
	{
		ID: "failure-percentage", Case: "A rule has `failurePercentageThreshold`",
		Istiod: "ignores it", Fairway: "ejects by it, from two endpoints up",
		find: policies(ejectsByPercentage),
	},
	{
		ID: "http2-settings", Case: "A rule has `h2UpgradePolicy` or HTTP/2 settings",
		Istiod:  "upgrades on TCP ports too, and drops the settings where the version is the client's",
		Fairway: "upgrades on HTTP ports, and on those without a protocol outside the mesh, and always applies the settings",
		find:    policies(setsHTTP2),
	},
	{
		ID: "tcp-limits", Case: "A rule has `tcp.idleTimeout` or `maxConnectionDuration`",
		Istiod: "ignores them on TCP connections in the settings of a port or a subset, and in the server's sidecar", Fairway: "applies them like the rest of the pool",
		find: either(policies(limitsTCP), objects(limitsInboundTCP)),
	},
	{
		ID: "retry-budget", Case: "A rule has a `retryBudget`",
		Istiod: "drops it on a port with settings of its own, and applies it in the server's sidecar too", Fairway: "applies it on every port, in clients only",
		find: objects(hasRetryBudget),
	},
	{
		ID: "tls-origination", Security: true, Case: "A rule has the TLS mode `SIMPLE` or `MUTUAL`, and lacks `sni` or `subjectAltNames`",
		Istiod:  "sends no server name on TCP. There, or with `sni` alone, it accepts any name in the certificate. Of an entry's endpoints with a service account it requires that identity",
		Fairway: "sends the host's name, and requires the name that it sent",
		find:    policies(originatesTLSWithoutNames),
	},
	{
		ID: "port-without-tls", Security: true, Case: "A rule has a TLS mode, and settings for a port that leave it out",
		Istiod: "sends plaintext on that port, unless the mode is `ISTIO_MUTUAL`", Fairway: "uses automatic mutual TLS there",
		find: objects(dropsTLSOnAPort),
	},

	// Sidecar and the security policies.
	{
		ID: "workload-mtls", Security: true, Case: "A PeerAuthentication with a selector turns mutual TLS on where its namespace has it off, or the reverse",
		Istiod: "may have clients go by the namespace's mode, so that their connections fail", Fairway: "has them go by the workload's",
		find: objects(overturnsNamespace),
	},
	{
		ID: "inbound-pool", Case: "A Sidecar does not import its own Service, and a rule gives that a connection pool",
		Istiod: "leaves the pool out of the server's sidecar", Fairway: "applies it there too",
		find: mayHideOwnPool,
	},
	{
		ID: "egress-ports", Case: "A Sidecar's egress listener names a port or an address, or is not captured",
		Istiod:  "may still serve that port through the listener without one, and takes any name on a bound listener",
		Fairway: "serves the port only through the listeners that name it, and tells their TLS and HTTP hosts apart by name",
		find:    objects(namesEgressPorts),
	},
	{
		ID: "empty-header", Security: true, Case: "An AuthorizationPolicy tests a header for `*`",
		Istiod: "lets an empty value match", Fairway: "does not, as the API says",
		find: objects(testsHeaderPresence),
	},
	{
		ID: "request-principal", Security: true, Case: "An AuthorizationPolicy tests a request principal",
		Istiod: "takes the last slash of a value as the end of the issuer", Fairway: "matches the issuer and subject joined, so a subject may have slashes",
		find: objects(testsRequestPrincipal),
	},
	{
		ID: "custom-audit", Security: true, Case: "A `CUSTOM` or `AUDIT` policy",
		Istiod:  "asks a gRPC provider about TCP connections too, refuses requests whose provider has no service, and only marks what is audited",
		Fairway: "refuses the TCP connections that a `CUSTOM` rule may match, takes such a provider as down, and [logs what is audited](authorization.md#audit-requests)",
		find:    objects(delegatesOrAudits),
	},
	{
		ID: "token-keys", Security: true, Case: "A RequestAuthentication's keys are fetched",
		Istiod: "fetches from private addresses too", Fairway: "does so only for [those in `--jwksAllow`](jwt.md#use-an-issuer-on-a-private-network)",
		find: objects(fetchesKeys),
	},
	{
		ID: "unverified-tokens", Security: true, Case: "Any RequestAuthentication",
		Istiod:  "ignores it on TCP ports, ztunnel and proxyless gRPC, and lets a good token excuse a bad one in another place",
		Fairway: "refuses [what cannot be verified](jwt.md#where-a-token-cannot-be-verified), and every bad token",
		find:    objects(verifiesTokens),
	},

	// Gateways.
	{
		ID: "gateway-requests", Security: true, Case: "A gateway takes HTTP from outside",
		Istiod:  "keeps a caller's `Forwarded` and `X-Forwarded-*` headers, and lets a stream idle for ever",
		Fairway: "removes them unless `numTrustedProxies` is set, removes `x-envoy-*`, and ends a stream that is idle for an hour",
		find:    gateways,
	},
	{
		ID: "gateway-servers", Case: "An Istio Gateway repeats a TLS host, or selects the pods of a Gateway API Gateway",
		Istiod: "leaves out the whole server, and applies it to those pods", Fairway: "leaves out only that host, and never applies it to them",
		find: istioGateways,
	},
	{
		ID: "gateway-endpoints", Case: "A gateway routes to a Unix socket, or to one of its proxy's ports on loopback or by a DNS name",
		Istiod: "connects, even to its own admin interface", Fairway: "leaves that endpoint out",
		find: withheldFromGateways,
	},

	// HBONE and waypoints.
	{
		ID: "tunnel-identity", Case: "A sidecar or a gateway calls an ambient pod",
		Istiod: "has it accept any identity of the trust domain", Fairway: "has it require [that pod's own](hbone.md#identity)",
		find: tunnelled,
	},
	{
		ID: "tunnel-metrics", Case: "An ambient pod calls a sidecar or a waypoint",
		Istiod: "has the metrics name the caller's workload", Fairway: "has them name only its identity and namespace",
		find: tunnelled,
	},
	{
		ID: "waypoint-callers", Case: "A sidecar or a gateway calls a service that has a waypoint",
		Istiod:  "sends it past the waypoint and its policies, unless it is a gateway and the label `istio.io/ingress-use-waypoint` is set",
		Fairway: "sends it [through the waypoint](waypoints.md#who-goes-through-it), which applies the routes and picks the endpoint",
		find:    boundObjects(anyBinding),
	},
	{
		ID: "waypoint-faults", Case: "A waypoint is missing, has never been ready, or does not admit an object that names it",
		Istiod: "lets calls go past it", Fairway: "[refuses them](waypoints.md#when-calls-are-refused)",
		find: boundObjects(faultyBinding),
	},
	{
		ID: "waypoint-bypass", Case: "A call can go round a waypoint's policies, or a pod's policy tests the caller that a waypoint hides",
		Istiod: "does not say so", Fairway: "[reports it](waypoints.md#close-the-ways-round) in `check`",
		find: boundObjects(anyBinding),
	},
	{
		ID: "waypoint-handover", Case: "The label `istio.io/use-waypoint` changes",
		Istiod:  "changes callers and waypoints at once",
		Fairway: "moves callers to a waypoint after 3 seconds, and has the former one drain for 50",
		find:    objects(isWaypoint),
	},
	{
		ID: "waypoint-consumers", Case: "A route's parent is another namespace's Service, which has a waypoint",
		Istiod: "ignores it at the waypoint", Fairway: "applies it there to that namespace's callers, if it leaves their requests as they are",
		find: objects(routesAnothersWaypoint),
	},
	{
		ID: "unbound-target", Case: "A policy's `targetRefs` name a service that has no waypoint",
		Istiod: "ignores the policy", Fairway: "applies it at the service's pods, where an ALLOW refuses everything",
		find: either(objects(targetsUnboundService[authzpolicy.Spec]), objects(targetsUnboundService[requestauthn.Spec]), objects(targetsUnboundService[telemetry.Spec])),
	},

	// Telemetry.
	{
		ID: "span-names", Case: "Requests are traced",
		Istiod: "names a span after its route, as in `cart.shop.svc.cluster.local:80/*`", Fairway: "names it after the request's method and host",
		find: either(objects(traces), tracesByDefault),
	},
	{
		ID: "trace-sampling", Case: "Requests are traced with OpenTelemetry",
		Istiod:  "has Envoy sample by `x-request-id`, so `x-envoy-force-trace` and `x-client-trace-id` force a trace",
		Fairway: "has it sample by the trace ID, and follow the caller's `traceparent`",
		find:    either(objects(traces), tracesByDefault),
	},
	{
		ID: "log-rules", Case: "A Telemetry's `accessLogging` rule names no provider",
		Istiod: "ignores its filter, and leaves `accessLogFile` as it is", Fairway: "applies it to every log in force",
		find: objects(adjustsInheritedLogs),
	},

	// Every sidecar.
	{
		ID: "stock-envoy", Case: "Any sidecar",
		Istiod:  "counts the `istio_*` metrics with the filters of Istio's own Envoy build, whose peers exchange their metadata",
		Fairway: "counts them on stock Envoy, and takes a peer's workload from its certificate or endpoint",
		find:    everyMesh,
	},
	{
		ID: "mesh-tls", Case: "Mutual TLS between sidecars",
		Istiod:  "needs Istio's ALPN ids on a `PERMISSIVE` HTTP port, has its own TLS 1.2 ciphers, and accepts any identity of a server with none known",
		Fairway: "needs no ALPN there, has Envoy's ciphers, and requires the mesh's trust domain",
		find:    everyMesh,
	},
	{
		ID: "upgrades", Case: "A request offers an upgrade other than WebSocket",
		Istiod: "answers 403", Fairway: "passes on SPDY, and drops any other offer and serves the request",
		find: everyMesh,
	},
	{
		ID: "server-first", Case: "A server speaks first",
		Istiod:  "leaves a caller without a sidecar waiting, and lets one that a policy refuses hear the greeting",
		Fairway: "connects the first after two seconds, and closes the second",
		find:    everyMesh,
	},
	{
		ID: "udp-ports", Case: "A TCP connection arrives on a port that Services declare only for UDP",
		Istiod: "treats it as opaque", Fairway: "detects its protocol, as on any undeclared port",
		find: everyMesh,
	},
}
