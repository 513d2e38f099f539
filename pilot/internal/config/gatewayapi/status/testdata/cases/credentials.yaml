# It keeps its ports, though none of its listeners can serve.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: bad-certificates, namespace: edge}
spec:
  gatewayClassName: fairway
  listeners:
  - {name: absent, port: 1, protocol: HTTPS, tls: {certificateRefs: [{name: absent}]}}
  - {name: garbled, port: 2, protocol: HTTPS, tls: {certificateRefs: [{name: garbled}]}}
  - {name: kind, port: 3, protocol: HTTPS, tls: {certificateRefs: [{kind: ConfigMap, name: ca}]}}
  - {name: foreign, port: 4, protocol: HTTPS, tls: {certificateRefs: [{name: cert, namespace: shop}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: certificates, namespace: edge}
spec:
  gatewayClassName: fairway
  tls: {backend: {clientCertificateRef: {name: cert, namespace: shop}}}
  listeners:
  - {name: granted, port: 1, protocol: HTTPS, tls: {certificateRefs: [{name: cert, namespace: vault}]}}
  - {name: one-of-two, port: 2, protocol: HTTPS, tls: {certificateRefs: [{name: garbled}, {name: cert}]}}
  - {name: fetching, port: 3, protocol: HTTPS, tls: {certificateRefs: [{name: new}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ReferenceGrant
metadata: {name: one-secret, namespace: vault}
spec:
  from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: edge}]
  to: [{group: "", kind: Secret, name: cert}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: ReferenceGrant
metadata: {name: for-routes-only, namespace: shop}
spec:
  from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: edge}, {group: networking.istio.io, kind: Gateway, namespace: edge}]
  to: [{group: "", kind: Secret}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: clients, namespace: edge}
spec:
  gatewayClassName: fairway
  tls:
    frontend:
      default: {validation: {caCertificateRefs: [{group: "", kind: ConfigMap, name: absent}]}}
      perPort:
      - {port: 2, tls: {}}
      - {port: 3, tls: {validation: {mode: AllowInsecureFallback, caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}}}
      - {port: 4, tls: {validation: {caCertificateRefs: [{group: "", kind: Pod, name: ca}]}}}
      - {port: 5, tls: {validation: {caCertificateRefs: [{group: "", kind: ConfigMap, name: ca, namespace: vault}]}}}
  listeners:
  - {name: plain, port: 80, protocol: HTTP}
  - {name: default, port: 1, protocol: HTTPS, tls: {certificateRefs: [{name: cert}]}}
  - {name: anyone, port: 2, protocol: HTTPS, tls: {certificateRefs: [{name: cert}]}}
  - {name: fallback, port: 3, protocol: HTTPS, tls: {certificateRefs: [{name: cert}]}}
  - {name: twice, port: 3, protocol: HTTPS, hostname: a.example.com, tls: {options: {gateway.istio.io/tls-terminate-mode: ISTIO_MUTUAL}}}
  - {name: kind, port: 4, protocol: HTTPS, tls: {certificateRefs: [{name: cert}]}}
  - {name: foreign, port: 5, protocol: HTTPS, tls: {certificateRefs: [{name: cert}]}}
