apiVersion: gateway.networking.k8s.io/v1alpha2
kind: UDPRoute
metadata: {name: web, namespace: a}
spec:
  parentRefs: [{name: absent}]
  rules: [{backendRefs: [{name: web, port: 53}]}]
