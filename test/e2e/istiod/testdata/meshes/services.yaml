# Every protocol, and ports that Services of different protocols share.
apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports:
  - {name: http, port: 80, targetPort: 8080}
  - {name: http2, port: 81}
  - {name: grpc, port: 82}
  - {name: grpc-web, port: 83}
  - {name: https, port: 443, targetPort: 8443}
  - {name: tcp, port: 7000}
  - {name: detected, port: 7001}
  - {name: mysql, port: 3306}
  - {name: mail, port: 25}
  - {name: events, port: 7002, appProtocol: kubernetes.io/h2c}
  - {name: udp, port: 7003, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata: {name: legacy}
spec:
  clusterIP: 10.96.1.2
  selector: {app: legacy}
  ports: [{name: tcp, port: 80}, {name: detected, port: 81}, {name: http, port: 7000}, {name: tls, port: 82}]
---
apiVersion: v1
kind: Service
metadata: {name: tool, namespace: ops}
spec:
  clusterIP: 10.96.1.3
  selector: {app: tool}
  ports: [{name: http, port: 80}, {name: detected, port: 7001}]
---
apiVersion: v1
kind: Service
metadata: {name: private, annotations: {networking.istio.io/exportTo: .}}
spec:
  clusterIP: 10.96.1.4
  selector: {app: db}
  ports: [{name: http, port: 80}, {name: tcp, port: 5432}]
---
apiVersion: v1
kind: Service
metadata: {name: local}
spec:
  clusterIP: 10.96.1.5
  selector: {app: db}
  internalTrafficPolicy: Local
  ports: [{name: http, port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: near}
spec:
  clusterIP: 10.96.1.6
  selector: {app: cart}
  trafficDistribution: PreferClose
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: eager}
spec:
  clusterIP: 10.96.1.7
  selector: {app: cart}
  publishNotReadyAddresses: true
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: empty}
spec:
  clusterIP: 10.96.1.8
  selector: {app: nobody}
  ports: [{name: http, port: 80}]
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: machine}
spec:
  {address: 192.0.2.9, serviceAccount: machine, locality: east/a, weight: 3, labels: {app: db}, ports: {http: 8000}}
