apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: vm-1, namespace: b}
spec: {address: 192.0.2.21, labels: {app: vm}, ports: {http: 8082}, serviceAccount: vm, locality: r1/z1/s1, network: one, weight: 2}
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: vm-2, namespace: b}
spec: {address: 192.0.2.22, labels: {app: vm}, locality: r2/z1, weight: 1}
