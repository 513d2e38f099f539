# The greeter still runs on a VM. This entry gives it the name that it will have in Kubernetes.
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata:
  name: greeter-vm
  namespace: shop
spec:
  hosts:
  - greeter.shop.svc.cluster.local
  ports:
  - name: grpc
    number: 7070
    protocol: GRPC
  resolution: STATIC
  endpoints:
  - address: 127.0.0.1
    ports:
      grpc: 7071
