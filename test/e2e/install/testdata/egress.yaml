# An injected gateway. Its account has no right to Secrets, so its HTTPS server must have no key.
{apiVersion: v1, kind: ServiceAccount, metadata: {name: egress}}
---
apiVersion: v1
kind: Pod
metadata:
  name: egress
  labels: {istio: egress}
  annotations: {inject.istio.io/templates: gateway}
spec:
  serviceAccountName: egress
  containers: [{name: istio-proxy, image: auto}]
---
apiVersion: v1
kind: Service
metadata: {name: egress}
spec:
  selector: {istio: egress}
  ports: [{name: http, port: 80}, {name: https, port: 443}]
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: egress}
spec:
  selector: {istio: egress}
  servers:
    - port: {name: mesh, number: 80, protocol: HTTPS}
      hosts: [legacy.example.test]
      tls: {mode: ISTIO_MUTUAL}
    - port: {name: https, number: 443, protocol: HTTPS}
      hosts: [shop.example]
      tls: {mode: SIMPLE, credentialName: cert}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: egress}
spec:
  host: egress
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL, sni: legacy.example.test}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: egress}
spec:
  hosts: [legacy.example.test]
  gateways: [mesh, egress]
  http:
    - match: [{gateways: [mesh]}]
      route: [{destination: {host: egress, port: {number: 80}}}]
    - match: [{gateways: [egress]}]
      route: [{destination: {host: legacy.example.test, port: {number: 80}}}]
