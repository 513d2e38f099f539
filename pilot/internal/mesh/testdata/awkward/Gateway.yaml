apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: front, namespace: a}
spec:
  selector: {app: web}
  servers:
  - {name: plain, port: {number: 8001, name: http, protocol: HTTP}, hosts: ["./*.example.com"], tls: {httpsRedirect: true}}
  - {port: {number: 8002, name: tcp, protocol: TCP}, bind: 127.0.0.8, hosts: ["*"]}
  - {port: {number: 8443, name: through, protocol: TLS}, hosts: ["*.example.org"], tls: {mode: PASSTHROUGH}}
  - {port: {number: 8443, name: secret, protocol: TLS}, hosts: [b.example.com], tls: {mode: OPTIONAL_MUTUAL, credentialNames: [ec, other], caCertCredentialName: ca}}
  - port: {number: 8443, name: files, protocol: HTTPS}
    hosts: [front.example.com]
    tls:
      mode: MUTUAL
      serverCertificate: /nonexistent/chain.pem
      privateKey: /nonexistent/key.pem
      caCertificates: /nonexistent/ca.pem
      subjectAltNames: [client.example.org]
      verifyCertificateSpki: [AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=]
      verifyCertificateHash: [aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]
      insecureSkipVerify: true
      minProtocolVersion: TLSV1_2
      maxProtocolVersion: TLSV1_3
      cipherSuites: [ECDHE-RSA-AES128-GCM-SHA256]
      ecdhCurves: [P-256]
      alpnProtocols: [http/1.1]
