apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 80, targetPort: 8080}, {name: http-admin, port: 8081}, {name: detected, port: 7001}]
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  clusterIP: 10.96.1.2
  selector: {app: db}
  ports: [{name: http, port: 80}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart}
spec:
  host: cart
  subsets:
  - {name: v1, labels: {version: v1}}
  - {name: v2, labels: {version: v2}}
  - {name: sticky, trafficPolicy: {loadBalancer: {consistentHash: {httpHeaderName: user}}}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart]
  http:
  - match:
    - {uri: {exact: /a}, ignoreUriCase: true}
    - {uri: {prefix: /b}, method: {exact: PUT}, scheme: {exact: http}, authority: {prefix: cart}}
    - {uri: {regex: "/c/[0-9]+"}, headers: {user: {regex: "a.*"}, team: {}, tier: {prefix: g}}}
    - {queryParams: {id: {exact: "1"}, debug: {}, page: {regex: "[0-9]"}}}
    - {withoutHeaders: {user: {exact: ann}, team: {}}}
    - {uri: {prefix: /d}, sourceLabels: {app: web}}
    - {uri: {prefix: /e}, sourceNamespace: ops}
    - {uri: {prefix: /f}, port: 8081}
    - {uri: {prefix: /g}, gateways: [mesh]}
    route: [{destination: {host: cart, subset: v1}}]
  - match: [{uri: {prefix: /split}}]
    route:
    - {destination: {host: cart, subset: v1}, weight: 70, headers: {request: {set: {share: one}}, response: {remove: [server]}}}
    - {destination: {host: cart, subset: v2, port: {number: 8081}}, weight: 30}
    - {destination: {host: db}, weight: 0}
  - match: [{uri: {prefix: /headers}}]
    headers: {request: {set: {a: route}, add: {b: route}, remove: [c]}, response: {set: {d: route}, add: {e: route}, remove: [f]}}
    route: [{destination: {host: cart}, headers: {request: {set: {a: destination}}}}]
  - match: [{uri: {prefix: /host}}]
    headers: {request: {set: {host: other.example.com}}}
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /rewrite}}]
    rewrite: {uri: /new, authority: new.example.com}
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /regex}}]
    rewrite: {uriRegexRewrite: {match: "^/regex/(.*)$", rewrite: '/\1'}}
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /retry}}]
    timeout: 5s
    retries: {attempts: 3, perTryTimeout: 1s, retryOn: "5xx,503,reset", retryRemoteLocalities: true, backoff: 50ms}
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /again}}]
    retries: {attempts: 1, retryIgnorePreviousHosts: false}
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /once}}]
    retries: {attempts: 0}
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /sticky}}]
    route: [{destination: {host: cart, subset: sticky}}]
  - match: [{uri: {prefix: /fault}}]
    fault: {delay: {fixedDelay: 2s, percentage: {value: 12.5}}, abort: {httpStatus: 418, percentage: {value: 1}}}
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /grpc}}]
    fault: {abort: {grpcStatus: UNAVAILABLE}, delay: {fixedDelay: 1s, percent: 10}}
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /mirror}}]
    mirror: {host: cart, subset: v2}
    mirrorPercentage: {value: 25}
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /mirrors}}]
    mirrors: [{destination: {host: db, port: {number: 80}}}, {destination: {host: cart, subset: v2}, percentage: {value: 5}}]
    route: [{destination: {host: cart}}]
  - match: [{uri: {prefix: /cors}}]
    corsPolicy:
      allowOrigins: [{exact: "https://a.example.com"}, {regex: ".*"}]
      allowMethods: [GET, PUT]
      allowHeaders: [user]
      exposeHeaders: [id]
      maxAge: 1h
      allowCredentials: true
      unmatchedPreflights: IGNORE
    route: [{destination: {host: cart}}]
  - {match: [{uri: {prefix: /moved}}], redirect: {uri: /new, authority: new.example.com, redirectCode: 308}}
  - {match: [{uri: {prefix: /secure}}], redirect: {scheme: https, port: 8443}}
  - {match: [{uri: {prefix: /same}}], redirect: {scheme: https, derivePort: FROM_REQUEST_PORT}}
  - {match: [{uri: {prefix: /direct}}], directResponse: {status: 503, body: {string: later}}}
  - {match: [{uri: {prefix: /bytes}}], directResponse: {status: 200, body: {bytes: aGk=}}}
  - {match: [{uri: {prefix: /lost}}], route: [{destination: {host: cart, subset: v9}}]}
  - route: [{destination: {host: cart}}]
