apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: static, namespace: b}
spec:
  hosts: [static.example.com]
  addresses: [192.0.2.1, 198.51.100.0/24]
  location: MESH_INTERNAL
  resolution: STATIC
  exportTo: ["*"]
  subjectAltNames: [static.example.com]
  ports: [{name: http, number: 80, protocol: HTTP, targetPort: 8080}, {name: tls, number: 443, protocol: TLS}, {name: tcp, number: 5432, protocol: TCP}]
  endpoints:
  - {address: 192.0.2.11, ports: {http: 8081}, labels: {version: v1}, locality: r1/z1, weight: 3, serviceAccount: vm}
  - {address: 192.0.2.12, locality: r2/z1, weight: 1, network: two}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: socket, namespace: b}
spec:
  hosts: [socket.example.com]
  resolution: STATIC
  ports: [{name: http, number: 80, protocol: HTTP2}]
  endpoints: [{address: "unix:///nonexistent/a.sock"}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: dns, namespace: b}
spec:
  hosts: [dns.example.com, "*.dns.example.com"]
  location: MESH_EXTERNAL
  resolution: DNS
  ports: [{name: http, number: 80, protocol: HTTP}, {name: https, number: 443, protocol: HTTPS}]
  endpoints: [{address: localhost, locality: r1/z1, weight: 2}, {address: 127.0.0.2, locality: r2/z2}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: logical, namespace: b}
spec:
  hosts: [logical.example.com]
  resolution: DNS_ROUND_ROBIN
  ports: [{name: http, number: 80, protocol: GRPC}]
  endpoints: [{address: localhost, locality: r2/z1, weight: 2}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: selecting, namespace: b}
spec:
  hosts: [vm.example.com]
  resolution: STATIC
  ports: [{name: http, number: 8080, protocol: HTTP}]
  workloadSelector: {labels: {app: vm}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: passthrough, namespace: b}
spec:
  hosts: ["*.any.example.com", plain.example.com]
  resolution: NONE
  ports: [{name: tls, number: 443, protocol: TLS, targetPort: 8443}, {name: tcp, number: 9000, protocol: TCP}]
status: {addresses: [{host: plain.example.com, value: 240.240.0.1}]}
