apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {istio-injection: enabled, pod-security.kubernetes.io/enforce: restricted}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: client}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: 8080}
    - {name: grpc, port: 7070}
    - {name: tcp, port: 9000}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: app
          image: localhost/testapp:1
          command: [testapp, serve, web, "http=:8080", "grpc=:7070", "tcp=:9000"]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          # One of each kind. The pod is ready only once the first two have passed.
          startupProbe: {grpc: {port: 7070}, periodSeconds: 1, timeoutSeconds: 20, failureThreshold: 120}
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 20}
          livenessProbe: {tcpSocket: {port: 9000}, periodSeconds: 1, timeoutSeconds: 20}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: client}
spec:
  selector: {matchLabels: {app: client}}
  template:
    metadata: {labels: {app: client}}
    spec:
      serviceAccountName: client
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: app
          image: localhost/testapp:1
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
