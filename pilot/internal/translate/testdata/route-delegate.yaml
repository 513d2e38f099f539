apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart]
  gateways: [mesh, edge]
  http:
  - {match: [{uri: {prefix: /edge}, gateways: [edge]}], directResponse: {status: 204}}
  - {name: pay, match: [{uri: {prefix: /pay}, headers: {user: {}}}], delegate: {name: payments, namespace: pay}, timeout: 2s, retries: {attempts: 0}}
  - {delegate: {name: private, namespace: pay}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: payments, namespace: pay}
spec:
  http:
  - {name: refund, match: [{uri: {exact: /pay/refund}}], directResponse: {status: 403}}
  - {name: outside, match: [{uri: {prefix: /admin}}], directResponse: {status: 200}}
  - {route: [{destination: {host: cart.default.svc.cluster.local}}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: private, namespace: pay}
spec: {exportTo: ["."], http: [{directResponse: {status: 200}}]}
