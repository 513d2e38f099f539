apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: more, namespace: a}
spec:
  parentRef: {name: front}
  listeners: [{name: more, port: 8080, protocol: HTTP, hostname: more.example.com}]
