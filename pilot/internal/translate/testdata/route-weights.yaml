apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart]
  http:
  - route:
    - {destination: {host: cart}, weight: 90}
    - {destination: {host: api.example.com}, weight: 10}
    - {destination: {host: db}, weight: 0}
