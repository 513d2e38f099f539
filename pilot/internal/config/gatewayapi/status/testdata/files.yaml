apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec:
  clusterIP: 10.96.0.1
  ports: [{name: http, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: sound, namespace: shop}
spec:
  gatewayClassName: istio
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: sound, namespace: shop}
spec:
  parentRefs: [{name: sound}]
  rules: [{backendRefs: [{name: cart, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: over-http, namespace: shop}
spec:
  parentRefs: [{name: sound}]
  hostnames: [grpc.example.com]
  rules: [{backendRefs: [{name: cart, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: passthrough, namespace: shop}
spec:
  gatewayClassName: fairway
  listeners: [{name: tls, port: 443, protocol: TLS, tls: {mode: Passthrough}}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {name: wrapped, namespace: shop}
spec:
  parentRefs: [{name: passthrough}]
  rules: [{backendRefs: [{name: cart, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: cart, namespace: shop}
spec:
  targetRefs: [{group: "", kind: Service, name: cart}]
  validation: {hostname: cart.example.com, wellKnownCACertificates: System}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: invalid, namespace: shop}
spec:
  gatewayClassName: fairway
  listeners:
  - {name: web, port: 0, protocol: HTTP}
  - {name: web, port: 80, protocol: HTTP, hostname: "Shop.example.com:80", tls: {}}
  - {name: tls, port: 443, protocol: HTTPS, tls: {mode: Passthrough}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: empty, namespace: shop}
spec:
  gatewayClassName: fairway
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: no-secret, namespace: shop}
spec:
  gatewayClassName: fairway
  listeners: [{name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: cert}]}}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: other}
spec:
  controllerName: example.com/other
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: of-other, namespace: shop}
spec:
  gatewayClassName: other
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: astray, namespace: shop}
spec:
  parentRefs: [{name: of-other}, {name: absent}, {kind: Service, name: cart}, {name: sound, sectionName: https}, {name: no-secret}]
  hostnames: [astray.example.com]
  rules: [{backendRefs: [{name: cart, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: orphan, namespace: shop}
spec:
  hostnames: ["*"]
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: unwelcome, namespace: shop}
spec:
  parentRef: {name: sound}
  listeners: [{name: web, port: 81, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: UDPRoute
metadata: {name: dns, namespace: shop}
spec:
  parentRefs: [{name: sound}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: ReferenceGrant
metadata: {name: vague, namespace: shop}
spec:
  from: [{group: gateway.networking.k8s.io, kind: HTTPRoute}]
  to: [{group: "", kind: Service, name: ""}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: invalid, namespace: shop}
spec:
  targetRefs: [{group: "", kind: Service, name: basket}, {group: "", kind: Pod, name: cart}]
  validation: {hostname: "*.example.com", wellKnownCACertificates: Mozilla, subjectAltNames: [{type: URI, uri: cart}]}
