# The greeter has moved to Kubernetes. While this Service exists it owns the name, and the entry waits.
apiVersion: v1
kind: Service
metadata:
  name: greeter
  namespace: shop
spec:
  ports:
  - name: grpc
    port: 7070
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: greeter
  namespace: shop
  labels:
    kubernetes.io/service-name: greeter
addressType: IPv4
ports:
- name: grpc
  port: 7072
endpoints:
- addresses:
  - 127.0.0.1
