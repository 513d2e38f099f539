apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default}
spec:
  outboundTrafficPolicy: {mode: REGISTRY_ONLY}
  egress:
  - {port: {number: 5432, protocol: TCP}, bind: 127.0.0.2, captureMode: NONE, hosts: [./db.default.svc.cluster.local]}
  - hosts: [./cart.default.svc.cluster.local]
