apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 80}]
---
# Named like a Service, as for one in another cluster.
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: remote, namespace: ops}
spec:
  hosts: [remote.ops.svc.cluster.local]
  location: MESH_INTERNAL
  ports: [{name: http, number: 80, protocol: HTTP}]
  resolution: STATIC
  workloadSelector: {labels: {app: remote}}
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: remote, namespace: ops}
spec: {address: 192.0.2.1, serviceAccount: remote, labels: {app: remote}, ports: {http: 8000}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart]
  http:
  - match: [{uri: {prefix: /remote}, headers: {team: {exact: ops}}}]
    timeout: 4s
    retries: {attempts: 5}
    headers: {request: {set: {via: root}}}
    delegate: {name: remote, namespace: ops}
  - match: [{uri: {prefix: /lost}}]
    delegate: {name: lost}
  - route: [{destination: {host: cart}}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: remote, namespace: ops}
spec:
  http:
  - match: [{uri: {prefix: /remote/slow}}]
    timeout: 1m
    route: [{destination: {host: remote}}]
  - match: [{uri: {prefix: /elsewhere}}]
    directResponse: {status: 500}
  - route: [{destination: {host: remote}}]
