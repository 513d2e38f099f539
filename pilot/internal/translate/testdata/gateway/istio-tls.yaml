# A server that is faulty, or that lacks its Secret, leaves the others on its port alone.
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: door}
spec:
  selector: {istio: door}
  servers:
  - port: {number: 443, name: files, protocol: TLS}
    hosts: [db.example.com]
    tls:
      mode: MUTUAL
      serverCertificate: /certs/chain.pem
      privateKey: /certs/key.pem
      caCertificates: /certs/ca.pem
      subjectAltNames: [client.example.org]
      minProtocolVersion: TLSV1_3
      cipherSuites: [ECDHE-RSA-AES128-GCM-SHA256, RC4-MD5]
  - {port: {number: 443, name: missing, protocol: HTTPS}, hosts: [db.example.com, www.example.com], tls: {mode: SIMPLE, credentialName: absent}}
  - {port: {number: 443, name: through, protocol: TLS}, hosts: ["*.example.com"], tls: {mode: PASSTHROUGH}}
  - {port: {number: 15443, name: auto, protocol: TLS}, hosts: ["*.local"], tls: {mode: AUTO_PASSTHROUGH}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: db}
spec: {gateways: [door], hosts: [db.example.com], tcp: [{route: [{destination: {host: db}}]}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: api}
spec: {gateways: [door], hosts: [api.example.com], tls: [{match: [{sniHosts: [api.example.com]}], route: [{destination: {host: api.example.com}}]}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: rival}
spec: {gateways: [door], hosts: [api.example.com], tls: [{match: [{sniHosts: [api.example.com]}], route: [{destination: {host: cart}}]}]}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: faulty}
spec:
  selector: {istio: door}
  servers:
  - {port: {number: 443, name: a, protocol: HTTPS}, hosts: ["*w.example.com"], tls: {mode: SIMPLE}}
  - {port: {number: 443, name: a, protocol: HTTPS}, hosts: [], tls: {mode: MUTUAL, credentialName: other/cert, verifyCertificateHash: [abc]}}
  - {port: {number: 70000, name: b, protocol: UDP}, hosts: ["*"], bind: localhost}
  - {port: {number: 81, name: c, protocol: HTTP}, hosts: ["*"], tls: {mode: SIMPLE, credentialName: cert}}
