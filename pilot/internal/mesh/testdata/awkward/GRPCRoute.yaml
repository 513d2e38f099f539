apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: queue, namespace: a}
spec:
  parentRefs: [{name: front, sectionName: named}]
  hostnames: [grpc.example.com]
  rules:
  - matches:
    - {method: {service: shop.Cart, method: Add}, headers: [{name: user, value: a}]}
    - {method: {type: RegularExpression, service: shop.*, method: Get.*}}
    backendRefs: [{name: queue, port: 7070}]
