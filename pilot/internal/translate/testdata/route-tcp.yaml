apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: db}
spec:
  hosts: [db]
  tcp:
  - match: [{destinationSubnets: [10.96.0.0/24]}]
    route: [{destination: {host: db}, weight: 3}, {destination: {host: api.example.com}, weight: 1}]
