apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: near, namespace: b}
spec:
  targetRefs: [{group: "", kind: Service, name: near, sectionName: http}]
  validation:
    hostname: near.example.com
    wellKnownCACertificates: System
    subjectAltNames: [{type: Hostname, hostname: near.example.com}, {type: URI, uri: "spiffe://cluster.local/ns/b/sa/vm"}]
