apiVersion: v1
kind: Pod
metadata:
  name: pod-1
  namespace: a
  labels: {app: web, version: v1, security.istio.io/tlsMode: istio, topology.istio.io/network: one, istio-locality: r1.z1}
spec:
  nodeName: node-1
  serviceAccountName: web
  containers: [{name: app, ports: [{name: db, containerPort: 5432}]}]
status: {phase: Running, podIPs: [{ip: 10.1.0.1}], conditions: [{type: Ready, status: "True"}]}
