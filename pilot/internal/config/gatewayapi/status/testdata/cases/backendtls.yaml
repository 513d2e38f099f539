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
kind: HTTPRoute
metadata: {name: secure, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [secure.example.com]
  rules: [{backendRefs: [{name: cart, port: 443}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: failing, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [failing.example.com]
  rules: [{backendRefs: [{name: cart, port: 80}]}]
---
# A policy for one port outranks one for the whole Service.
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: older, namespace: shop, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  targetRefs: [{group: "", kind: Service, name: cart, sectionName: https}]
  validation: {hostname: cart.example.com, caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: newer, namespace: shop, creationTimestamp: "2026-01-02T00:00:00Z"}
spec:
  targetRefs: [{group: "", kind: Service, name: cart, sectionName: https}]
  validation: {hostname: cart.example.com, caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: no-ca, namespace: shop}
spec:
  targetRefs: [{group: "", kind: Service, name: cart}]
  validation: {hostname: cart.example.com, caCertificateRefs: [{group: "", kind: ConfigMap, name: absent}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: no-port, namespace: shop}
spec:
  targetRefs: [{group: "", kind: Service, name: cart, sectionName: admin}]
  validation: {hostname: cart.example.com, caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}
---
apiVersion: v1
kind: Service
metadata: {name: pay, namespace: shop}
spec:
  type: ExternalName
  externalName: pay.example.net
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: alias, namespace: shop}
spec:
  parentRefs: [{name: front, namespace: edge}]
  hostnames: [alias.example.com]
  rules: [{backendRefs: [{name: pay, port: 443}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: of-alias, namespace: shop}
spec:
  targetRefs: [{group: "", kind: Service, name: pay}]
  validation: {hostname: cart.example.com, caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: of-entry, namespace: shop}
spec:
  targetRefs: [{group: networking.istio.io, kind: ServiceEntry, name: payments, sectionName: grpc}]
  validation: {hostname: cart.example.com, caCertificateRefs: [{group: "", kind: Pod, name: ca}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: unused, namespace: shop}
spec:
  targetRefs: [{group: "", kind: Service, name: basket}]
  validation: {hostname: cart.example.com, caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}
