# Which VirtualService a name gets.
apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  clusterIP: 10.96.1.2
  selector: {app: db}
  ports: [{name: http, port: 80}, {name: http-admin, port: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: tool, namespace: ops}
spec:
  clusterIP: 10.96.1.3
  selector: {app: tool}
  ports: [{name: http, port: 80}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: wildcard}
spec:
  hosts: ["*.example.org"]
  ports: [{name: http, number: 8080, protocol: HTTP}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart, preview.example.com]
  http: [{timeout: 1s, route: [{destination: {host: cart}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: every-shop}
spec:
  hosts: ["*.shop.svc.cluster.local"]
  http: [{directResponse: {status: 418}}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: unregistered}
spec:
  hosts: [docs.example.com, "*.docs.example.com"]
  http: [{route: [{destination: {host: db, port: {number: 80}}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: under-wildcard}
spec:
  hosts: [www.example.org]
  http: [{route: [{destination: {host: cart}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: tool, namespace: ops}
spec:
  hosts: [tool]
  exportTo: [.]
  http: [{match: [{uri: {prefix: /a}}], route: [{destination: {host: tool}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: tool-for-web, namespace: ops}
spec:
  hosts: [tool]
  exportTo: [shop]
  http: [{match: [{sourceLabels: {app: web}}], directResponse: {status: 403}}]
