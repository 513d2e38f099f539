# Several rules for one host, and several Services for one pod.
apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 80, targetPort: 8080}, {name: tcp, port: 7000}, {name: tcp-admin, port: 7002}]
---
apiVersion: v1
kind: Service
metadata: {name: cart-too}
spec:
  clusterIP: 10.96.1.4
  selector: {app: cart}
  ports: [{name: tcp, port: 81, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  clusterIP: 10.96.1.2
  selector: {app: db}
  ports: [{name: http, port: 80}, {name: tcp, port: 5432}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart-1}
spec:
  hosts: [cart]
  http: [{match: [{uri: {prefix: /a}}], directResponse: {status: 201}}]
  tcp: [{match: [{port: 7000}], route: [{destination: {host: db, port: {number: 5432}}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart-2}
spec:
  hosts: [cart]
  http: [{directResponse: {status: 202}}]
  tcp: [{match: [{port: 7002}], route: [{destination: {host: db, port: {number: 5432}}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: db-1}
spec:
  hosts: [db]
  http: [{match: [{sourceLabels: {app: web}}], directResponse: {status: 201}}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: db-2, namespace: ops}
spec:
  hosts: [db.shop.svc.cluster.local]
  http: [{directResponse: {status: 202}}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: db-1}
spec:
  host: db
  exportTo: [.]
  trafficPolicy: {loadBalancer: {simple: RANDOM}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: db-2}
spec:
  host: db
  subsets: [{name: v1, labels: {version: v1}}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: every-shop}
spec:
  host: "*.shop.svc.cluster.local"
  trafficPolicy: {loadBalancer: {simple: ROUND_ROBIN}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart}
spec:
  host: cart
  exportTo: [.]
  trafficPolicy: {portLevelSettings: [{port: {number: 7000}, connectionPool: {tcp: {idleTimeout: 1m, maxConnections: 2}}}]}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: maps-1, namespace: ops}
spec:
  hosts: [maps.example.com]
  ports: [{name: http, number: 80, protocol: HTTP}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.1}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: maps-2}
spec:
  hosts: [maps.example.com]
  ports: [{name: http, number: 80, protocol: HTTP}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.2}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: machines}
spec:
  hosts: [machines.example.com]
  addresses: [198.51.100.1]
  location: MESH_INTERNAL
  ports: [{name: tcp, number: 9000, protocol: TCP}]
  workloadSelector: {labels: {app: db}}
