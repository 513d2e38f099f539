apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: web, namespace: a}
spec:
  hosts: [web, front.example.com]
  gateways: [mesh, front]
  exportTo: ["*"]
  http:
  - name: everything
    match:
    - name: first
      statPrefix: first
      uri: {prefix: /v1}
      ignoreUriCase: true
      scheme: {exact: http}
      method: {regex: GET|PUT}
      authority: {prefix: web}
      headers: {user: {exact: a}, role: {regex: a.*}}
      withoutHeaders: {debug: {prefix: "on"}}
      queryParams: {page: {exact: "1"}, sort: {regex: a+}}
    - {uri: {regex: "/v[0-9]+"}, port: 80, sourceLabels: {app: web}, sourceNamespace: a}
    route:
    - destination: {host: web, subset: v1, port: {number: 80}}
      weight: 70
      headers: {request: {set: {host: web.example.com, one: a}, remove: [two]}, response: {add: {three: c}}}
    - {destination: {host: static.example.com}, weight: 30}
    rewrite: {uri: /, authority: web}
    timeout: 5s
    retries: {attempts: 3, perTryTimeout: 1s, backoff: 1s, retryOn: "5xx,503", retryRemoteLocalities: true, retryIgnorePreviousHosts: true}
    fault: {delay: {fixedDelay: 1s, percentage: {value: 10}}, abort: {httpStatus: 503, percentage: {value: 10}}}
    mirrors: [{destination: {host: web, subset: v2}, percentage: {value: 10}}]
    corsPolicy:
      allowOrigins: [{exact: "https://example.com"}, {prefix: "https://"}, {regex: .*}]
      allowMethods: [GET]
      allowHeaders: [user]
      exposeHeaders: [role]
      maxAge: 60s
      allowCredentials: true
    headers:
      request: {set: {one: a}, add: {two: b}, remove: [three]}
      response: {set: {one: a}, add: {two: b}, remove: [three]}
  - match: [{uri: {exact: /old}}]
    redirect: {uri: /new, authority: example.com, scheme: https, port: 8443, redirectCode: 308}
  - match: [{uri: {prefix: /moved}}]
    redirect: {prefixRewrite: /here, derivePort: FROM_REQUEST_PORT}
  - match: [{uri: {exact: /teapot}}]
    directResponse: {status: 418, body: {string: tea}}
  - route: [{destination: {host: web, subset: v2}}]
    rewrite: {uriRegexRewrite: {match: "^/(.*)$", rewrite: '/v2/\1'}}
    fault: {abort: {grpcStatus: UNAVAILABLE}, delay: {fixedDelay: 1s, percent: 5}}
    mirror: {host: dns.example.com}
    mirrorPercent: 10
    corsPolicy: {allowOrigin: ["https://example.com"]}
  tcp:
  - match: [{port: 5432, destinationSubnets: [10.96.0.0/24]}]
    route: [{destination: {host: web, subset: v1}, weight: 1}, {destination: {host: queue}, weight: 2}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: outside, namespace: b}
spec:
  hosts: ["*.example.com"]
  tls:
  - match: [{sniHosts: [static.example.com, "*.any.example.com"], port: 443, destinationSubnets: [198.51.100.0/25]}]
    route: [{destination: {host: static.example.com, port: {number: 443}}}]
  - match: [{sniHosts: [dns.example.com]}]
    route: [{destination: {host: dns.example.com}}]
  tcp: [{route: [{destination: {host: static.example.com}}]}]
  http: [{route: [{destination: {host: static.example.com}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: front, namespace: a}
spec:
  hosts: [through.example.org, b.example.com]
  gateways: [a/front]
  tls:
  - match: [{sniHosts: [through.example.org], port: 8443, gateways: [front]}]
    route: [{destination: {host: dns.example.com, subset: mutual, port: {number: 443}}}]
  tcp:
  - match: [{port: 8002}, {port: 8443}]
    route: [{destination: {host: web, port: {number: 5432}}, weight: 1}, {destination: {host: static.example.com, port: {number: 5432}}, weight: 2}]
