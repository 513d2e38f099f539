apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {name: web, namespace: a}
spec:
  parentRefs: [{name: front, sectionName: tls}]
  hostnames: [tls.example.com]
  rules: [{backendRefs: [{name: web, port: 443, weight: 1}]}]
