# Version v1 has sidecars, v2 has none, and v3 has no pod.
apiVersion: v1
kind: Pod
metadata:
  name: reviews-v1-5d8f-a
  namespace: shop
  labels: {app: reviews, version: v1, pod-template-hash: 5d8f, security.istio.io/tlsMode: istio}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: reviews-v1-5d8f, uid: v1, controller: true}]
status: {podIP: 10.244.3.1, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: reviews-v1-5d8f-b
  namespace: shop
  labels: {app: reviews, version: v1, pod-template-hash: 5d8f, security.istio.io/tlsMode: istio}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: reviews-v1-5d8f, uid: v1, controller: true}]
status: {podIP: 10.244.3.2, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: reviews-v2-5d8f-c
  namespace: shop
  labels: {app: reviews, version: v2, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: reviews-v2-5d8f, uid: v2, controller: true}]
status: {podIP: 10.244.3.3, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: reviews-k2x9d, namespace: shop, labels: {kubernetes.io/service-name: reviews}}
addressType: IPv4
ports: [{name: http, port: 9080}]
endpoints:
  - {addresses: [10.244.3.1], targetRef: {kind: Pod, namespace: shop, name: reviews-v1-5d8f-a}}
  - {addresses: [10.244.3.2], targetRef: {kind: Pod, namespace: shop, name: reviews-v1-5d8f-b}}
  - {addresses: [10.244.3.3], targetRef: {kind: Pod, namespace: shop, name: reviews-v2-5d8f-c}}
