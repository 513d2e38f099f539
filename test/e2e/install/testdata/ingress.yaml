apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: ingress}
spec:
  selector: {istio: ingressgateway}
  servers:
    - port: {name: https, number: 443, protocol: HTTPS}
      hosts: [shop.example]
      tls: {mode: SIMPLE, credentialName: cert}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: ingress}
spec:
  hosts: [shop.example]
  gateways: [ingress]
  http: [{route: [{destination: {host: web, port: {number: 80}}}]}]
