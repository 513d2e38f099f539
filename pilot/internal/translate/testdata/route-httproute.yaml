apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: cart}
spec:
  parentRefs: [{group: "", kind: Service, name: cart}]
  rules:
  - name: split
    matches: [{path: {value: /items}}]
    backendRefs: [{name: cart, port: 80, weight: 3}, {name: absent, port: 80}]
    retry: {attempts: 1, codes: [503]}
    timeouts: {request: 10s, backendRequest: 2s}
  - matches: [{path: {type: Exact, value: /old}}]
    filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]
  - matches: [{path: {value: /admin}}]
    filters: [{type: ExtensionRef, extensionRef: {group: example.com, kind: Login, name: admins}}]
    backendRefs: [{name: cart, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: wrong-protocol}
spec: {parentRefs: [{group: "", kind: Service, name: db}], rules: [{backendRefs: [{name: cart, port: 80}]}]}
