apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: web, namespace: a}
spec:
  workloadSelector: {labels: {app: web}}
  outboundTrafficPolicy: {mode: REGISTRY_ONLY}
  inboundConnectionPool: {tcp: {maxConnections: 5, connectTimeout: 1s}, http: {idleTimeout: 60s}}
  ingress:
  - {port: {number: 8080, protocol: HTTP, name: http}, defaultEndpoint: "127.0.0.1:8081", connectionPool: {http: {maxRetries: 1}}}
  - {port: {number: 5432, protocol: TCP, name: tcp}, defaultEndpoint: "unix:///nonexistent/a.sock"}
  - {port: {number: 7071, protocol: GRPC, name: grpc}, bind: 127.0.0.8, captureMode: NONE, defaultEndpoint: "0.0.0.0:7072"}
  egress:
  - {port: {number: 7070, protocol: HTTP, name: out}, bind: 127.0.0.9, captureMode: NONE, hosts: [./*]}
  - {port: {number: 9000, protocol: TCP, name: tcp}, hosts: ["*/*"]}
  - hosts: ["*/*", b/*.example.com]
