apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  clusterIP: None
  selector: {app: db}
  ports: [{name: http, port: 8080}, {name: tcp, port: 5432}, {name: detected, port: 7001}, {name: tls, port: 8443}]
---
apiVersion: v1
kind: Service
metadata: {name: db-too}
spec:
  clusterIP: None
  selector: {app: cart}
  ports: [{name: tcp, port: 5432}, {name: grpc, port: 9090}]
---
apiVersion: v1
kind: Service
metadata: {name: queue}
spec:
  clusterIP: None
  selector: {app: queue}
  ports: [{name: tcp, port: 5672}, {name: http, port: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: legacy}
spec:
  clusterIP: None
  selector: {app: legacy}
  ports: [{name: tcp, port: 5432}, {name: http, port: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: local}
spec:
  clusterIP: None
  selector: {app: db}
  internalTrafficPolicy: Local
  ports: [{name: tcp, port: 6000}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: strict}
spec:
  mtls: {mode: STRICT}
