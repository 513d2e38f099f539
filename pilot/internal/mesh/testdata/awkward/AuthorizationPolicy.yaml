apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: allow, namespace: a, annotations: {istio.io/dry-run: "false"}}
spec:
  action: ALLOW
  selector: {matchLabels: {app: web}}
  rules:
  - from:
    - source: {principals: [cluster.local/ns/b/sa/vm], notNamespaces: ["c*"], ipBlocks: [10.0.0.0/8], notRemoteIpBlocks: [192.0.2.1]}
    - source: {serviceAccounts: [b/vm], trustDomains: [cluster.local]}
    to:
    - operation: {hosts: ["*.example.com"], ports: ["8080"], methods: [GET], paths: ["/a/{*}/b/{**}", "/c*"], notPaths: ["*.key"]}
    when:
    - {key: "request.headers[user]", values: [a], notValues: ["*b"]}
    - {key: connection.sni, values: ["*.example.com"]}
    - {key: destination.ip, values: [10.1.0.0/16]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: deny, namespace: a}
spec:
  action: DENY
  rules:
  - from: [{source: {namespaces: [c], notPrincipals: ["*/sa/vm"]}}]
    to: [{operation: {notPorts: ["5432"], notMethods: [GET], notHosts: [web]}}]
    when: [{key: source.namespace, values: ["*c"]}, {key: destination.port, notValues: ["80"]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: audit, namespace: a}
spec:
  action: AUDIT
  rules:
  - from: [{source: {requestPrincipals: ["https://id.example/a/*", "*/b"], notRequestPrincipals: [id/c]}}]
    when:
    - {key: "request.auth.claims[realm][roles]", values: ["admin*"], notValues: ["*"]}
    - {key: request.auth.audiences, values: [shop]}
