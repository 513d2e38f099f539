# Listeners that the application dials itself.
apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 8080}, {name: tls, port: 8443}, {name: detected, port: 7001}, {name: tcp, port: 7000}]
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  clusterIP: 10.96.1.3
  selector: {app: db}
  ports: [{name: tcp, port: 5432}]
---
apiVersion: v1
kind: Service
metadata: {name: batch, namespace: ops}
spec:
  clusterIP: 10.96.1.2
  selector: {app: batch}
  ports: [{name: http, port: 8080}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: batch, namespace: ops}
spec:
  workloadSelector: {labels: {app: batch}}
  ingress: [{port: {name: tcp, number: 9000, protocol: TCP}, defaultEndpoint: "127.0.0.1:3000"}]
  egress: [{hosts: [shop/*]}]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: web}
spec:
  workloadSelector: {labels: {app: web}}
  egress:
  - {port: {name: tls, number: 8443, protocol: TLS}, bind: 127.0.0.2, captureMode: NONE, hosts: [./cart.shop.svc.cluster.local]}
  - {port: {name: tcp, number: 9999, protocol: TCP}, bind: 127.0.0.1, captureMode: NONE, hosts: [./db.shop.svc.cluster.local]}
  - {port: {name: tcp-instead, number: 8080, protocol: TCP}, hosts: [./*]}
  - hosts: ["*/*"]
