apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 80, targetPort: 8080}, {name: tcp, port: 7000}, {name: detected, port: 7001}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart}
spec:
  host: cart
  subsets:
  - {name: mesh, trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}}
  - {name: named, trafficPolicy: {tls: {mode: ISTIO_MUTUAL, sni: cart.example.com, subjectAltNames: [spiffe://other/ns/shop/sa/cart]}}}
  - {name: plain, trafficPolicy: {tls: {mode: DISABLE}}}
  - {name: own, trafficPolicy: {tls: {mode: SIMPLE}}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: maps}
spec:
  hosts: [maps.example.com]
  ports: [{name: http, number: 80, protocol: HTTP, targetPort: 443}, {name: grpc, number: 9090, protocol: GRPC}, {name: tcp, number: 6379, protocol: TCP}]
  resolution: DNS
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: maps}
spec:
  host: maps.example.com
  trafficPolicy: {tls: {mode: SIMPLE}}
  subsets:
  - {name: named, trafficPolicy: {tls: {mode: SIMPLE, sni: tiles.example.com, caCertificates: /etc/roots.pem}}}
  - {name: checked, trafficPolicy: {tls: {mode: SIMPLE, subjectAltNames: [tiles.example.com]}}}
  - {name: unchecked, trafficPolicy: {tls: {mode: SIMPLE, insecureSkipVerify: true}}}
  - {name: mutual, trafficPolicy: {tls: {mode: MUTUAL, clientCertificate: /etc/cert.pem, privateKey: /etc/key.pem}}}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  clusterIP: 10.96.1.2
  selector: {app: db}
  ports: [{name: http, port: 80}, {name: tcp, port: 5432}]
---
apiVersion: v1
kind: Service
metadata: {name: tool, namespace: ops}
spec:
  clusterIP: 10.96.1.3
  selector: {app: tool}
  ports: [{name: http, port: 80}, {name: tcp, port: 7000}, {name: detected, port: 7001}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: mesh, namespace: istio-system}
spec:
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: namespace, namespace: ops}
spec:
  mtls: {mode: DISABLE}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: cart}
spec:
  selector: {matchLabels: {app: cart}}
  portLevelMtls: {8080: {mode: PERMISSIVE}, 7000: {mode: DISABLE}, 9999: {mode: DISABLE}, 9998: {mode: PERMISSIVE}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db, version: v2}}
  mtls: {mode: DISABLE}
