{apiVersion: security.istio.io/v1, kind: PeerAuthentication, metadata: {name: default}, spec: {mtls: {mode: STRICT}}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: database}
spec:
  hosts: [database.example.test]
  ports: [{name: tcp, number: 5432, protocol: TCP}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.1}]
