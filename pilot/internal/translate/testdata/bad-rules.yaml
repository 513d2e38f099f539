apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: regex}
spec:
  hosts: [cart]
  http:
  - match: [{uri: {regex: "/(?!admin)"}}]
    route: [{destination: {host: cart}}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: missing-subset}
spec:
  hosts: [cart]
  http:
  - route: [{destination: {host: cart, subset: v9}}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: second}
spec:
  hosts: [cart]
  http:
  - route: [{destination: {host: cart}}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: foreign, namespace: other}
spec:
  hosts: [db.default.svc.cluster.local]
  tcp: [{route: [{destination: {host: api.example.com}}]}]
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  selector: {istio: ingressgateway}
