apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: fairway}
spec:
  controllerName: fairway.io/gateway-controller
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {tier: public}}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec:
  clusterIP: 10.96.0.1
  ports: [{name: http, port: 80}, {name: https, port: 443}]
---
apiVersion: v1
kind: Service
metadata: {name: landing, namespace: edge}
spec:
  clusterIP: 10.96.0.2
  ports: [{name: http, port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: keys, namespace: vault}
spec:
  clusterIP: 10.96.0.3
  ports: [{name: http, port: 80}]
