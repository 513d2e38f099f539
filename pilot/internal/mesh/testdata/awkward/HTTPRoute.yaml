apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: near, namespace: b}
spec:
  parentRefs: [{name: front, namespace: a, sectionName: http}, {name: front, namespace: a, port: 443}, {group: "", kind: Service, name: near, port: 80}]
  hostnames: [near.example.org]
  rules:
  - name: everything
    matches:
    - path: {type: PathPrefix, value: /v1}
      method: GET
      headers: [{name: user, value: a}, {type: RegularExpression, name: role, value: a.*}]
      queryParams: [{name: page, value: "1"}]
    filters:
    - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: one, value: a}], add: [{name: two, value: b}], remove: [three]}}
    - {type: URLRewrite, urlRewrite: {hostname: example.com, path: {type: ReplacePrefixMatch, replacePrefixMatch: /v2}}}
    - {type: RequestMirror, requestMirror: {backendRef: {name: near, port: 80}, fraction: {numerator: 1, denominator: 3}}}
    - {type: CORS, cors: {allowOrigins: ["https://*.example.com"], allowMethods: [GET], allowHeaders: [user], exposeHeaders: [role], maxAge: 60}}
    backendRefs:
    - name: near
      port: 80
      weight: 3
      filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: one, value: a}]}}]
    - {name: web, namespace: a, port: 80, weight: 1}
    timeouts: {request: 5s, backendRequest: 1s}
    retry: {attempts: 2, backoff: 1s, codes: [503]}
  - matches: [{path: {type: RegularExpression, value: "/v[0-9]+"}}, {path: {type: Exact, value: /old}}]
    filters:
    - type: RequestRedirect
      requestRedirect: {scheme: https, hostname: example.com, port: 8443, statusCode: 301, path: {type: ReplaceFullPath, replaceFullPath: /new}}
