apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: istio}
spec:
  controllerName: istio.io/gateway-controller
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: tuned}
spec:
  controllerName: fairway.io/gateway-controller
  parametersRef: {group: "", kind: ConfigMap, name: tuning, namespace: edge}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: of-istio, namespace: edge}
spec:
  gatewayClassName: istio
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: of-tuned, namespace: edge}
spec:
  gatewayClassName: tuned
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: of-nothing, namespace: edge}
spec:
  gatewayClassName: fariway
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: named-address, namespace: edge}
spec:
  gatewayClassName: fairway
  addresses: [{type: IPAddress}, {type: NamedAddress, value: front}]
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: parameters, namespace: edge}
spec:
  gatewayClassName: fairway
  infrastructure: {parametersRef: {group: "", kind: ConfigMap, name: tuning}}
  listeners: [{name: web, port: 80, protocol: HTTP}]
---
# Nothing is said about what a cluster has for another controller, whatever it asks for.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: other, resourceVersion: "1"}
spec:
  controllerName: example.com/other
  parametersRef: {group: example.com, kind: Tuning, name: all}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: of-other, namespace: edge, resourceVersion: "1"}
spec:
  gatewayClassName: other
  listeners: [{name: dns, port: 53, protocol: UDP}, {name: web, port: 15021, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: UDPRoute
metadata: {name: theirs, namespace: edge, resourceVersion: "1"}
spec:
  parentRefs: [{name: of-other}]
  rules: [{backendRefs: [{name: landing, port: 53}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: UDPRoute
metadata: {name: ours, namespace: edge, resourceVersion: "1"}
spec:
  parentRefs: [{name: of-other}, {name: of-istio}]
  rules: [{backendRefs: [{name: landing, port: 53}]}]
