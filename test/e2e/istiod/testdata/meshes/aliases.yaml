apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 80}, {name: tls, port: 443}, {name: tcp, port: 7000}, {name: detected, port: 7001}]
---
apiVersion: v1
kind: Service
metadata: {name: basket}
spec:
  {type: ExternalName, externalName: cart.shop.svc.cluster.local}
---
apiVersion: v1
kind: Service
metadata: {name: trolley, namespace: ops}
spec:
  {type: ExternalName, externalName: basket.shop.svc.cluster.local, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  {clusterIP: None, selector: {app: db}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: store}
spec:
  {type: ExternalName, externalName: db.shop.svc.cluster.local}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: maps}
spec:
  hosts: [maps.example.com]
  ports: [{name: http, number: 80, protocol: HTTP}, {name: tls, number: 443, protocol: TLS}]
  resolution: DNS
---
apiVersion: v1
kind: Service
metadata: {name: maps}
spec:
  {type: ExternalName, externalName: maps.example.com}
---
apiVersion: v1
kind: Service
metadata: {name: nowhere}
spec:
  {type: ExternalName, externalName: nowhere.example.com, ports: [{name: http, port: 80}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart]
  http: [{timeout: 3s, route: [{destination: {host: cart}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: atlas}
spec:
  hosts: [atlas.example.com]
  http: [{route: [{destination: {host: maps, port: {number: 80}}}]}]
