# Hosts that only a name, or nothing at all, tells apart.
apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 8080}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: whole-port}
spec:
  hosts: [legacy.example.com]
  ports: [{name: tcp, number: 8080, protocol: TCP}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.1}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: pair}
spec:
  hosts: [rates.example.com, tax.example.com]
  addresses: [198.51.100.1]
  ports: [{name: tls, number: 443, protocol: TLS}]
  resolution: DNS
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: maps}
spec:
  hosts: [maps.example.com]
  addresses: [203.0.113.0/25]
  ports: [{name: tls, number: 443, protocol: TLS}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.4}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: news}
spec:
  hosts: [news.example.com]
  addresses: [203.0.113.0/25]
  ports: [{name: tls, number: 443, protocol: TLS}]
  resolution: STATIC
  endpoints: [{address: 192.0.2.5}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: video}
spec:
  hosts: [video.example.com]
  addresses: [203.0.113.128/25]
  ports: [{name: tls, number: 443, protocol: TLS}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: plain}
spec:
  hosts: [plain.example.com]
  ports: [{name: http, number: 9443, protocol: HTTP}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: secure}
spec:
  hosts: [secure.example.com]
  ports: [{name: tls, number: 9443, protocol: TLS}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: detected}
spec:
  hosts: [detected.example.com]
  ports: [{name: any, number: 7001}]
