# A host has its own routes and then its listener's wider ones, and never another listener's.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door}
spec:
  gatewayClassName: fairway
  listeners:
  - {name: any, port: 80, protocol: HTTP}
  - {name: own, port: 80, protocol: HTTP, hostname: "*.own.example.com"}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: wide}
spec:
  parentRefs: [{name: door, sectionName: any}]
  hostnames: ["*.example.com", a.own.example.com]
  rules: [{matches: [{path: {value: /a/long/prefix}}], backendRefs: [{name: cart, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: narrow}
spec:
  parentRefs: [{name: door}]
  hostnames: [shop.example.com]
  rules: [{matches: [{path: {value: /a}}], backendRefs: [{name: headless, port: 80}]}]
---
{apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None, ports: [{name: main, port: 80}]}}
