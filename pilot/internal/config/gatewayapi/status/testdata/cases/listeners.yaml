apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: mixed, namespace: edge}
spec:
  gatewayClassName: fairway
  listeners:
  - {name: web, port: 80, protocol: HTTP}
  - {name: https, port: 443, protocol: HTTPS, hostname: "*.example.com", tls: {certificateRefs: [{name: cert}], options: {example.com/speed: high}}}
  - {name: passthrough, port: 443, protocol: TLS, hostname: db.example.com, tls: {mode: Passthrough}}
  - {name: terminate, port: 443, protocol: TLS, hostname: mq.example.org, tls: {certificateRefs: [{name: cert}]}}
  - {name: dns, port: 80, protocol: UDP}
  - {name: health, port: 15021, protocol: HTTP}
  - {name: no-tls, port: 8443, protocol: HTTPS}
  - {name: no-ca, port: 9443, protocol: HTTPS, tls: {certificateRefs: [{name: cert}], options: {gateway.istio.io/tls-terminate-mode: MUTUAL}}}
  - {name: mesh, port: 9444, protocol: HTTPS, tls: {options: {gateway.istio.io/tls-terminate-mode: ISTIO_MUTUAL}}}
  - {name: misspelt, port: 9445, protocol: HTTPS, tls: {certificateRefs: [{name: cert}], options: {gateway.istio.io/tls-terminate-mode: mutual}}}
  - {name: some-kinds, port: 81, protocol: HTTP, allowedRoutes: {kinds: [{kind: TCPRoute}, {kind: GRPCRoute}]}}
  - {name: no-selector, port: 82, protocol: HTTP, allowedRoutes: {namespaces: {from: Selector}}}
---
# Within one Gateway no listener wins a conflict.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: conflicts, namespace: edge}
spec:
  gatewayClassName: fairway
  listeners:
  - {name: web, port: 80, protocol: HTTP}
  - {name: raw, port: 80, protocol: TCP}
  - {name: https, port: 443, protocol: HTTPS, hostname: a.example.com, tls: {certificateRefs: [{name: cert}]}}
  - {name: tls, port: 443, protocol: TLS, hostname: a.example.com, tls: {mode: Passthrough}}
