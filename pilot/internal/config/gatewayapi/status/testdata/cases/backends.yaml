apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: front, namespace: edge}
spec:
  gatewayClassName: fairway
  listeners: [{name: web, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: payments, namespace: shop}
spec:
  hosts: [pay.example.net]
  resolution: DNS
  ports: [{name: https, number: 443, protocol: TLS}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: ReferenceGrant
metadata: {name: landing, namespace: edge}
spec:
  from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: shop}]
  to: [{group: "", kind: Service, name: landing}]
---
apiVersion: v1
kind: Service
metadata: {name: private, namespace: shop, annotations: {networking.istio.io/exportTo: "."}}
spec:
  clusterIP: 10.96.0.9
  ports: [{name: http, port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: keys, namespace: shop}
spec:
  type: ExternalName
  externalName: keys.vault.svc.cluster.local
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: granted, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [granted.example.com]
  rules: [{backendRefs: [{name: landing, namespace: edge, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: entry, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [entry.example.com]
  rules: [{backendRefs: [{group: networking.istio.io, kind: Hostname, name: pay.example.net, port: 443}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: absent, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [absent.example.com]
  rules: [{backendRefs: [{name: basket, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: port, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [port.example.com]
  rules: [{backendRefs: [{name: cart, port: 81}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: private, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [private.example.com]
  rules: [{backendRefs: [{name: private, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: kind, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [kind.example.com]
  rules: [{backendRefs: [{group: example.com, kind: Bucket, name: files}]}]
---
# However another namespace's Service is named, it takes a grant.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: foreign, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [foreign.example.com]
  rules: [{backendRefs: [{name: keys, namespace: vault, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: by-hostname, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [by-hostname.example.com]
  rules: [{backendRefs: [{group: networking.istio.io, kind: Hostname, name: keys.vault.svc.cluster.local, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: by-alias, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [by-alias.example.com]
  rules: [{backendRefs: [{name: keys, port: 80}]}]
