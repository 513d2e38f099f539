apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: front, namespace: a}
spec:
  gatewayClassName: fairway
  allowedListeners: {namespaces: {from: Same}}
  tls:
    backend: {clientCertificateRef: {name: other}}
    frontend: {default: {validation: {mode: AllowInsecureFallback, caCertificateRefs: [{group: "", kind: Secret, name: ca}]}}}
  listeners:
  - {name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}
  - {name: named, port: 80, protocol: HTTP, hostname: "*.example.com"}
  - {name: tls, port: 443, protocol: TLS, hostname: tls.example.com, tls: {mode: Passthrough}}
  - {name: tcp, port: 5432, protocol: TCP}
  - {name: https, port: 443, protocol: HTTPS, hostname: "*.example.org", tls: {mode: Terminate, certificateRefs: [{name: ec}]}, allowedRoutes: {namespaces: {from: All}}}
