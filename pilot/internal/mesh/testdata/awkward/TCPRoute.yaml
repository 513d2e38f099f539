apiVersion: gateway.networking.k8s.io/v1
kind: TCPRoute
metadata: {name: web, namespace: a}
spec:
  parentRefs: [{name: front, sectionName: tcp}]
  rules: [{backendRefs: [{name: web, port: 5432, weight: 1}, {name: queue, port: 5432, weight: 2}]}]
