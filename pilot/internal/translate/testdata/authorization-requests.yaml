apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: admin}
spec:
  action: DENY
  rules:
  - from: [{source: {notServiceAccounts: [admin]}}]
    to: [{operation: {methods: [POST], paths: ["/admin/{**}"]}}]
