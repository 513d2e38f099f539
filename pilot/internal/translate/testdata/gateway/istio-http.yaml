# Two Gateways share a port, which the Service maps. VirtualServices merge by host, with catch-alls last.
{apiVersion: v1, kind: Service, metadata: {name: door}, spec: {selector: {istio: door}, ports: [{name: http, port: 80, targetPort: 8080}]}}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: shop}
spec:
  selector: {istio: door}
  servers:
  - {port: {number: 80, name: http, protocol: HTTP}, hosts: ["./*.example.com"]}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: legacy, namespace: old}
spec:
  selector: {istio: door}
  servers:
  - {port: {number: 80, name: http, protocol: HTTP}, hosts: [old.example.org], tls: {httpsRedirect: true}}
  - {port: {number: 80, name: clash, protocol: TCP}, hosts: ["*"]}
  - {port: {number: 15021, name: reserved, protocol: HTTP}, hosts: ["*"]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: a-everything}
spec: {gateways: [shop], hosts: [shop.example.com], http: [{route: [{destination: {host: cart}}]}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: b-status}
spec: {gateways: [shop, absent], hosts: [shop.example.com], http: [{match: [{uri: {exact: /status}}], directResponse: {status: 204}}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: foreign, namespace: other}
spec: {gateways: [default/shop], hosts: [shop.example.com], http: [{match: [{uri: {prefix: /login}}], directResponse: {status: 418}}]}
