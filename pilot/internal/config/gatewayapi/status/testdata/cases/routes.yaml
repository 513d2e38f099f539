apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: front, namespace: edge}
spec:
  gatewayClassName: fairway
  listeners:
  - {name: own, port: 80, protocol: HTTP}
  - {name: shared, port: 8080, protocol: HTTP, hostname: "*.example.com", allowedRoutes: {namespaces: {from: All}}}
  - {name: tls, port: 443, protocol: TLS, tls: {mode: Passthrough}}
  - {name: tcp, port: 5432, protocol: TCP}
---
# Two references to one listener count once.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: everywhere, namespace: edge}
spec:
  parentRefs: [{name: front}, {name: front, port: 80}]
  rules: [{backendRefs: [{name: landing, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: cart, namespace: shop, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [cart.example.com, cart.example.org]
  rules: [{matches: [{path: {value: /items}}], backendRefs: [{name: cart, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: cart-again, namespace: shop, creationTimestamp: "2026-01-02T00:00:00Z"}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [cart.example.com]
  rules:
  - {matches: [{path: {value: /orders}}], backendRefs: [{name: cart, port: 80}]}
  - {matches: [{path: {type: PathPrefix, value: /items/}}], backendRefs: [{name: cart, port: 80}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: refused, namespace: shop}
spec:
  parentRefs:
  - {name: front, namespace: edge, sectionName: own}
  - {name: front, namespace: edge, sectionName: shared}
  - {name: front, namespace: edge, sectionName: shared, port: 80}
  - {name: back, namespace: edge}
  hostnames: [example.com]
  rules: [{backendRefs: [{name: cart, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: one-bad-rule, namespace: edge}
spec:
  parentRefs: [{name: front, sectionName: own}]
  rules:
  - {matches: [{path: {value: /a}}], backendRefs: [{name: landing, port: 80}]}
  - {matches: [{path: {value: /b}}], filters: [{type: ExtensionRef, extensionRef: {group: example.com, kind: Login, name: sso}}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: all-bad-rules, namespace: edge}
spec:
  parentRefs: [{name: front, sectionName: own}]
  rules: [{matches: [{path: {type: RegularExpression, value: "("}}], backendRefs: [{name: landing, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {name: db, namespace: edge}
spec:
  parentRefs: [{name: front}]
  hostnames: [db.example.com]
  rules: [{backendRefs: [{name: landing, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: TCPRoute
metadata: {name: first, namespace: edge, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  parentRefs: [{name: front}]
  rules: [{backendRefs: [{name: landing, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: TCPRoute
metadata: {name: a-second, namespace: edge, creationTimestamp: "2026-01-02T00:00:00Z"}
spec:
  parentRefs: [{name: front, port: 5432}]
  rules: [{backendRefs: [{name: landing, port: 80}]}]
