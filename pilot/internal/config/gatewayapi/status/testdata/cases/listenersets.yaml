apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: front, namespace: edge}
spec:
  gatewayClassName: fairway
  allowedListeners: {namespaces: {from: Selector, selector: {matchLabels: {tier: public}}}}
  listeners: [{name: web, port: 80, protocol: HTTP, hostname: www.example.com}]
---
# The oldest, but not admitted: it takes nothing from the others.
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: outsider, namespace: vault, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  parentRef: {name: front, namespace: edge}
  listeners: [{name: cart, port: 80, protocol: HTTP, hostname: cart.example.com}, {name: raw, port: 8080, protocol: TCP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: older, namespace: shop, creationTimestamp: "2026-01-02T00:00:00Z"}
spec:
  parentRef: {name: front, namespace: edge}
  listeners:
  - {name: cart, port: 80, protocol: HTTP, hostname: cart.example.com}
  - {name: www, port: 80, protocol: HTTP, hostname: www.example.com}
  - {name: admin, port: 8080, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: newer, namespace: shop, creationTimestamp: "2026-01-03T00:00:00Z"}
spec:
  parentRef: {name: front, namespace: edge}
  listeners: [{name: cart, port: 80, protocol: HTTP, hostname: cart.example.com}, {name: raw, port: 8080, protocol: TCP}]
---
# A listener that loses its port takes none of its siblings with it.
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: two-families, namespace: shop, creationTimestamp: "2026-01-03T00:00:00Z"}
spec:
  parentRef: {name: front, namespace: edge}
  listeners:
  - {name: raw-80, port: 80, protocol: TCP}
  - {name: blog, port: 80, protocol: HTTP, hostname: blog.example.com}
  - {name: raw-90, port: 90, protocol: TCP}
  - {name: web-90, port: 90, protocol: HTTP}
---
# A grant to the Gateway does not reach its ListenerSets.
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: ungranted, namespace: shop, creationTimestamp: "2026-01-03T00:00:00Z"}
spec:
  parentRef: {name: front, namespace: edge}
  listeners: [{name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: cert, namespace: vault}]}}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: ReferenceGrant
metadata: {name: gateways, namespace: vault}
spec:
  from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: edge}, {group: gateway.networking.k8s.io, kind: Gateway, namespace: shop}]
  to: [{group: "", kind: Secret}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: cart, namespace: shop}
spec:
  parentRefs:
  - {kind: ListenerSet, name: older, sectionName: cart}
  - {kind: ListenerSet, name: newer}
  - {kind: ListenerSet, name: outsider, namespace: vault}
  - {name: front, namespace: edge, sectionName: cart}
  rules: [{backendRefs: [{name: cart, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: refused, namespace: edge}
spec:
  gatewayClassName: fairway
  allowedListeners: {namespaces: {from: Same}}
  listeners: [{name: dns, port: 53, protocol: UDP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: of-refused, namespace: edge}
spec:
  parentRef: {name: refused}
  listeners: [{name: web, port: 80, protocol: HTTP}]
