apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: callers}
spec:
  selector: {matchLabels: {app: web}}
  rules:
  - from:
    - source: {principals: [cluster.local/ns/shop/sa/cart], notIpBlocks: [10.1.0.0/16]}
    - source: {namespaces: ["ops-*"]}
    to: [{operation: {ports: ["8080"]}}]
