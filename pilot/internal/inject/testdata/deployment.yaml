apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      fieldOfALaterRelease: {big: 9007199254740993}
      initContainers:
      - {name: migrate, image: migrate}
      containers:
      - name: web
        image: web
        fieldOfALaterRelease: kept
        ports: [{name: http, containerPort: 8080}]
        readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 2}
        livenessProbe: {tcpSocket: {port: 8080}, timeoutSeconds: 4}
        startupProbe: {grpc: {port: 9090}}
        lifecycle: {preStop: {httpGet: {path: /leave, port: 8080}}}
