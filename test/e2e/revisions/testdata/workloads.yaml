{apiVersion: v1, kind: ServiceAccount, metadata: {name: client}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: admin}
spec:
  action: DENY
  rules:
    - from: [{source: {principals: [example.org/ns/PEER/sa/client]}}]
      to: [{operation: {ports: ["8080"], paths: [/admin]}}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}, {name: tcp, port: 9000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: localhost/testapp:1
          command: [testapp, serve, web, "http=:8080", "tcp=:9000"]
          resources: {requests: {cpu: 1m}, limits: {cpu: 1}}
          startupProbe:
            exec: {command: [testapp, call, '{"Address": "127.0.0.1:9000", "Protocol": "tcp"}']}
            periodSeconds: 1
            timeoutSeconds: 20
            failureThreshold: 120
          lifecycle: {preStop: {sleep: {seconds: 5}}}
