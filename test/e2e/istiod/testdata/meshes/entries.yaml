apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: static}
spec:
  hosts: [billing.example.com]
  addresses: [198.51.100.1, 198.51.100.2]
  location: MESH_INTERNAL
  ports:
  - {name: http, number: 80, protocol: HTTP, targetPort: 8080}
  - {name: tcp, number: 7000, protocol: TCP}
  - {name: tls, number: 443, protocol: TLS}
  - {name: detected, number: 7001}
  resolution: STATIC
  subjectAltNames: [spiffe://cluster.local/ns/shop/sa/billing]
  endpoints:
  - {address: 192.0.2.1, serviceAccount: billing, weight: 2, locality: west/a}
  - {address: 192.0.2.2, ports: {http: 9090}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: dns}
spec:
  hosts: [rates.example.com, tax.example.com]
  ports: [{name: http, number: 80, protocol: HTTP}, {name: https, number: 443, protocol: HTTPS}]
  resolution: DNS
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: dns-endpoints}
spec:
  hosts: [mail.example.com]
  ports: [{name: tcp, number: 2525, protocol: TCP}, {name: grpc, number: 9090, protocol: GRPC}]
  resolution: DNS
  endpoints: [{address: a.mail.example.com, locality: west/a}, {address: b.mail.example.com, locality: east/a, weight: 2}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: round-robin}
spec:
  hosts: [cdn.example.com]
  ports: [{name: http, number: 80, protocol: HTTP, targetPort: 8080}]
  resolution: DNS_ROUND_ROBIN
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: wildcard}
spec:
  hosts: ["*.example.org", "*.eu.example.org"]
  ports: [{name: http, number: 80, protocol: HTTP}, {name: tls, number: 443, protocol: TLS, targetPort: 8443}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: range}
spec:
  hosts: [office.example.com]
  addresses: [203.0.113.0/25]
  ports: [{name: tcp, number: 7000, protocol: TCP}, {name: detected, number: 7001}, {name: http, number: 80, protocol: HTTP}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: narrow-range}
spec:
  hosts: [lab.example.com]
  addresses: [203.0.113.64/27]
  ports: [{name: tcp, number: 7000, protocol: TCP}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: selected}
spec:
  hosts: [carts.example.com]
  location: MESH_INTERNAL
  ports: [{name: http, number: 80, protocol: HTTP, targetPort: 8080}]
  resolution: STATIC
  workloadSelector: {labels: {app: cart}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: socket}
spec:
  hosts: [agent.example.com]
  ports: [{name: http, number: 8126, protocol: HTTP}]
  resolution: STATIC
  endpoints: [{address: "unix:///run/agent.sock"}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: private, namespace: ops}
spec:
  hosts: [vault.example.com]
  exportTo: [.]
  ports: [{name: http, number: 8200, protocol: HTTP}]
  resolution: DNS
