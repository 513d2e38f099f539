apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 80, targetPort: 8080}, {name: tcp, port: 7000}]
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  clusterIP: 10.96.1.2
  selector: {app: db}
  ports: [{name: tcp, port: 5432}, {name: http, port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  clusterIP: 10.96.1.4
  selector: {app: web}
  ports: [{name: http, port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: tool, namespace: ops}
spec:
  clusterIP: 10.96.1.3
  selector: {app: tool}
  ports: [{name: http, port: 80}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: maps}
spec:
  hosts: [maps.example.com]
  ports: [{name: tls, number: 443, protocol: TLS}]
  resolution: DNS
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: tool, namespace: ops}
spec:
  hosts: [tool]
  http: [{match: [{uri: {prefix: /cart}}], route: [{destination: {host: cart.shop.svc.cluster.local}}]}, {route: [{destination: {host: tool}}]}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default, namespace: istio-system}
spec:
  egress: [{hosts: [./*]}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: web}
spec:
  workloadSelector: {labels: {app: web}}
  outboundTrafficPolicy: {mode: REGISTRY_ONLY}
  inboundConnectionPool: {http: {http1MaxPendingRequests: 5}}
  egress:
  - {port: {name: http, number: 80, protocol: HTTP}, hosts: [./cart.shop.svc.cluster.local, ops/*]}
  - {port: {name: db, number: 5432, protocol: TCP}, bind: 127.0.0.1, captureMode: NONE, hosts: [./db.shop.svc.cluster.local]}
  - hosts: ["*/*.example.com", ./cart.shop.svc.cluster.local]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: cart}
spec:
  workloadSelector: {labels: {app: cart}}
  ingress:
  - {port: {name: http, number: 8080, protocol: HTTP}, defaultEndpoint: "127.0.0.1:3000", connectionPool: {tcp: {maxConnections: 3}}}
  - {port: {name: tcp, number: 7000, protocol: TCP}, defaultEndpoint: "0.0.0.0:7100"}
  - {port: {name: grpc, number: 9090, protocol: GRPC}, defaultEndpoint: "unix:///run/cart.sock"}
  - {port: {name: kept, number: 9091, protocol: HTTP}}
  egress: [{hosts: ["*/*", ~ops/*]}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: batch, namespace: ops}
spec:
  workloadSelector: {labels: {app: batch}}
  ingress: [{port: {name: http, number: 8080, protocol: HTTP}, defaultEndpoint: "127.0.0.1:3000"}]
  egress:
  - {port: {name: http, number: 80, protocol: HTTP}, bind: 127.0.0.1, hosts: [shop/*]}
  - {port: {name: db, number: 15432, protocol: TCP}, hosts: [shop/db.shop.svc.cluster.local]}
