# Each port tries one kind of condition.
apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports:
  - {name: http-8001, port: 8001}
  - {name: http-8002, port: 8002}
  - {name: http-8003, port: 8003}
  - {name: http-8004, port: 8004}
  - {name: http-8005, port: 8005}
  - {name: http-8006, port: 8006}
  - {name: http-8007, port: 8007}
  - {name: http-8008, port: 8008}
  - {name: http-8009, port: 8009}
  - {name: http-8010, port: 8010}
  - {name: http-8011, port: 8011}
  - {name: http-8012, port: 8012}
  - {name: tcp-9001, port: 9001}
  - {name: tcp-9002, port: 9002}
  - {name: tcp-9003, port: 9003}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: allow}
spec:
  selector: {matchLabels: {app: cart}}
  rules:
  - {to: [{operation: {ports: ["8001", "9001"]}}], from: [{source: {principals: [cluster.local/ns/shop/sa/web, "*/sa/tool"]}}]}
  - {to: [{operation: {ports: ["8002"]}}], from: [{source: {namespaces: ["sh*"], notPrincipals: ["cluster.local/ns/shop/sa/w*"]}}]}
  - {to: [{operation: {ports: ["8003"]}}], from: [{source: {serviceAccounts: [web, ops/tool]}}, {source: {ipBlocks: [10.9.4.0/24]}}]}
  - {to: [{operation: {ports: ["8004", "9002"], methods: [GET], paths: ["/items/*", "*.css"]}}]}
  - {to: [{operation: {ports: ["8005"], hosts: [CART, "*.example.com"], notMethods: ["P*"]}}]}
  - {to: [{operation: {ports: ["8006"], paths: ["/items/{*}", "/admin/{**}"]}}]}
  - {to: [{operation: {ports: ["8007"]}}], when: [{key: "request.headers[user]", values: ["a*"]}, {key: source.namespace, notValues: [ops]}]}
  - {to: [{operation: {ports: ["8008"]}}], from: [{source: {principals: ["*"], notRemoteIpBlocks: [10.9.4.1]}}]}
  - {to: [{operation: {ports: ["8009"]}}], when: [{key: destination.ip, values: [10.9.1.0/24]}, {key: "request.headers[user]", values: ["*"]}]}
  - {to: [{operation: {ports: ["8010", "8011", "8012", "9003"]}}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: deny}
spec:
  selector: {matchLabels: {app: cart}}
  action: DENY
  rules:
  - {to: [{operation: {ports: ["8010"]}}], from: [{source: {notNamespaces: [shop]}}]}
  - {to: [{operation: {ports: ["8011", "9003"], paths: ["/admin*"]}}], from: [{source: {namespaces: ["*ps"]}}]}
  - {to: [{operation: {ports: ["8012"], notPaths: [/]}}], when: [{key: "request.headers[user]", notValues: [ann]}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: trial, annotations: {istio.io/dry-run: "true"}}
spec:
  action: DENY
  rules: [{}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: nothing, namespace: ops}
spec: {}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: everywhere, namespace: istio-system}
spec:
  selector: {matchLabels: {version: v2}}
  rules: [{from: [{source: {principals: [old.example/ns/shop/sa/web]}}]}]
