apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: a
  annotations:
    networking.istio.io/exportTo: "*"
    alpha.istio.io/canonical-serviceaccounts: spiffe://cluster.local/ns/a/sa/other
    alpha.istio.io/kubernetes-serviceaccounts: other
spec:
  clusterIPs: [10.96.0.1, "fd00::1"]
  selector: {app: web}
  ports:
  - {name: http, port: 80, targetPort: 8080, appProtocol: http, protocol: TCP}
  - {name: tcp, port: 5432, targetPort: db, appProtocol: tcp}
  - {name: tls, port: 443, targetPort: 8443, appProtocol: tls}
  - {name: other, port: 9000, appProtocol: other}
---
apiVersion: v1
kind: Service
metadata: {name: queue, namespace: a}
spec:
  clusterIP: None
  selector: {app: web}
  ports: [{name: tcp, port: 5432}, {name: grpc, port: 7070, appProtocol: grpc}]
---
apiVersion: v1
kind: Service
metadata: {name: near, namespace: b}
spec:
  clusterIP: 10.96.0.2
  selector: {app: vm}
  trafficDistribution: PreferSameNode
  internalTrafficPolicy: Cluster
  ports: [{name: http, port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: alias, namespace: b}
spec: {type: ExternalName, externalName: web.a.svc.cluster.local}
