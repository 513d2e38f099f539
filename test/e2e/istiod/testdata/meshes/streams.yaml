# TCP and TLS routes.
apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: tcp, port: 7000}, {name: tcp-admin, port: 7002}, {name: detected, port: 7001}, {name: tls, port: 8443}]
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  clusterIP: 10.96.1.2
  selector: {app: db}
  ports: [{name: tcp, port: 5432}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart}
spec:
  host: cart
  trafficPolicy: {connectionPool: {tcp: {idleTimeout: 10m}}}
  subsets: [{name: v1, labels: {version: v1}}, {name: v2, labels: {version: v2}}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart]
  tcp:
  - match: [{port: 7002}]
    route: [{destination: {host: db}}]
  - match: [{sourceLabels: {app: web}}]
    route: [{destination: {host: cart, subset: v1}, weight: 80}, {destination: {host: cart, subset: v2}, weight: 20}]
  tls:
  - match: [{sniHosts: [cart.shop.svc.cluster.local], sourceNamespace: shop}]
    route: [{destination: {host: cart, subset: v2}}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: sites}
spec:
  hosts: ["*.example.org"]
  ports: [{name: tls, number: 443, protocol: TLS}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: sites}
spec:
  hosts: ["*.example.org"]
  tls:
  - match: [{sniHosts: [a.example.org, b.example.org]}]
    route: [{destination: {host: cart, port: {number: 8443}}}]
  - match: [{sniHosts: ["*.eu.example.org"], port: 443}]
    route: [{destination: {host: "*.example.org"}}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: office}
spec:
  hosts: [office.example.com]
  addresses: [203.0.113.0/24]
  ports: [{name: tcp, number: 2222, protocol: TCP}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: office}
spec:
  hosts: [office.example.com]
  tcp:
  - match: [{destinationSubnets: [203.0.113.128/25]}]
    route: [{destination: {host: db}}]
