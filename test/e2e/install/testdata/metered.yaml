apiVersion: v1
kind: Service
metadata: {name: metered}
spec:
  selector: {app: metered}
  ports:
    - {name: http, port: 80, targetPort: 8080}
    - {name: grpc, port: 7070}
    - {name: tcp, port: 9000}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: metered-v2}
spec:
  selector: {matchLabels: {app: metered}}
  template:
    metadata:
      labels: {app: metered, version: v2}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: app
          image: localhost/testapp:1
          command: [testapp, serve, metered, "http=:8080", "grpc=:7070", "tcp=:9000", "metrics=:9100"]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 20}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: metered}
spec:
  selector: {istio: ingressgateway}
  servers:
    - {port: {name: http, number: 18080, protocol: HTTP}, hosts: ["*"]}
    - {port: {name: grpc, number: 17070, protocol: GRPC}, hosts: ["*"]}
    - {port: {name: tcp, number: 19000, protocol: TCP}, hosts: ["*"]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: metered}
spec:
  hosts: [metered.example]
  gateways: [metered]
  http:
    - {match: [{port: 18080}], route: [{destination: {host: metered, port: {number: 80}}}]}
    - {match: [{port: 17070}], route: [{destination: {host: metered, port: {number: 7070}}}]}
  tcp:
    - {match: [{port: 19000}], route: [{destination: {host: metered, port: {number: 9000}}}]}
