# Old fields, and the unusual ways to write a route.
apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 80}, {name: http-admin, port: 8081}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart]
  http:
  - match:
    - {headers: {user: {regex: "*"}}}
    - {headers: {host: {exact: cart}, empty: {exact: ""}}}
    - {withoutHeaders: {user: {prefix: a}}, queryParams: {id: {prefix: "1"}}}
    - {uri: {regex: /A.*}, ignoreUriCase: true}
    - {uri: {prefix: /mesh}, gateways: [mesh], sourceLabels: {app: web}}
    route: [{destination: {host: cart}, weight: 40}]
  - match: [{uri: {prefix: /cors}}]
    corsPolicy: {allowOrigin: ["https://a.example.com"], allowCredentials: false}
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /mirror}}]
    mirror: {host: cart}
    mirrorPercent: 30
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /variables}}]
    headers: {request: {set: {caller: "%DOWNSTREAM_REMOTE_ADDRESS%", empty: ""}}}
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /authority}}]
    rewrite: {authority: route.example.com}
    route: [{destination: {host: cart}, headers: {request: {set: {host: destination.example.com}}}}]
  - match: [{uri: {prefix: /retry}}]
    retries: {attempts: 2, retryOn: "gateway-error, 429"}
    route: [{destination: {host: cart}}]
  - {match: [{uri: {prefix: /https}}], redirect: {scheme: https}}
  - {match: [{uri: {prefix: /443}}], redirect: {scheme: https, port: 443}}
  - {match: [{uri: {prefix: /default}}], redirect: {scheme: https, derivePort: FROM_PROTOCOL_DEFAULT}}
  - {match: [{uri: {prefix: /answer}}], directResponse: {status: 200}, headers: {response: {set: {a: b}}}}
  - {match: [{uri: {prefix: /}}], route: [{destination: {host: cart}}]}
  - {match: [{uri: {prefix: /never}}], directResponse: {status: 500}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shouting}
spec:
  hosts: [API.Example.com]
  http: [{route: [{destination: {host: cart, port: {number: 80}}}]}]
