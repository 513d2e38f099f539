apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: old-cart, namespace: legacy}
spec:
  hosts: [cart.shop.svc.cluster.local]
  resolution: STATIC
  ports: [{name: http, number: 80, protocol: HTTP}]
  endpoints: [{address: 192.0.2.7}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: payments, namespace: shop, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  hosts: [payments.example.com]
  resolution: STATIC
  ports: [{name: tls, number: 443, protocol: TLS}]
  endpoints: [{address: 192.0.2.20}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: payments-sandbox, namespace: qa, creationTimestamp: "2026-02-01T00:00:00Z"}
spec:
  hosts: [payments.example.com]
  resolution: STATIC
  ports: [{name: tls, number: 443, protocol: TLS}]
  endpoints: [{address: 192.0.2.21}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: archive, namespace: legacy}
spec:
  hosts: [archive.example.com]
  resolution: STATIC
  ports: [{name: tcp, number: 5432, protocol: TCP}]
  endpoints: [{address: archive.internal}]
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: tweak, namespace: legacy}
spec: {}
