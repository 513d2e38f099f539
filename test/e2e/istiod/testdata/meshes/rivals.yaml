# The cases of the precedence rule.
apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  clusterIP: 10.96.1.2
  selector: {app: db}
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  clusterIP: 10.96.1.3
  selector: {app: web}
  ports: [{name: http, port: 8081}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: beside}
spec:
  hosts: [cart.shop.svc.cluster.local]
  ports: [{name: http, number: 80, protocol: HTTP}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.1}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: elsewhere, namespace: ops}
spec:
  hosts: [db.shop.svc.cluster.local]
  ports: [{name: http, number: 8080, protocol: HTTP}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.2}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: short-name}
spec:
  hosts: [web.shop]
  ports: [{name: http, number: 8081, protocol: HTTP}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.3}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: cluster-ip}
spec:
  hosts: [thief.example.com]
  addresses: [10.96.1.3]
  ports: [{name: tcp, number: 8081, protocol: TCP}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.4}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: twin-1}
spec:
  hosts: [twin.example.com]
  ports: [{name: http, number: 9000, protocol: HTTP}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.5}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: twin-2}
spec:
  hosts: [twin.example.com]
  ports: [{name: http, number: 9001, protocol: HTTP}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.6}]
