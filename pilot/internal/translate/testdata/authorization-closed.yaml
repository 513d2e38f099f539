apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: tokens}
spec:
  selector: {matchLabels: {app: web}}
  rules:
  - when: [{key: experimental.token, values: ["*"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: waypoint}
spec:
  targetRefs: [{kind: Service, name: cart}]
  rules: [{}]
