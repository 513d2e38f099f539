apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart]
  http:
  - match: [{uri: {prefix: /old}}]
    redirect: {prefixRewrite: /new, scheme: https, redirectCode: 308}
  - rewrite: {uriRegexRewrite: {match: "/(.*)", rewrite: '/v2/\1'}, authority: inner}
    headers:
      request: {set: {share: 50%}, remove: [secret]}
      response: {add: {via: mesh}}
    corsPolicy: {allowOrigins: [{exact: "https://a.example"}], allowMethods: [GET, PUT], maxAge: 1m}
    route: [{destination: {host: cart}}]
