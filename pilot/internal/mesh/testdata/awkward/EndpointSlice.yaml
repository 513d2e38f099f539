apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web, namespace: a, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{name: http, port: 8080}, {name: tcp, port: 5432}, {name: tls, port: 8443}]
endpoints:
- {addresses: [10.1.0.1], conditions: {ready: true}, targetRef: {kind: Pod, name: pod-1}, nodeName: node-1}
- {addresses: [10.1.0.2], conditions: {ready: false, terminating: true}, hostname: two}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: queue, namespace: a, labels: {kubernetes.io/service-name: queue}}
ports: [{name: tcp, port: 5432}, {name: grpc, port: 7070}]
endpoints: [{addresses: [10.1.0.1], hostname: one, targetRef: {kind: Pod, name: pod-1}}, {addresses: [10.1.0.3]}]
