{apiVersion: v1, kind: Namespace, metadata: {name: istio-system}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: billing, labels: {istio.io/rev: stable}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: forgotten, labels: {istio.io/rev: 1-19}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: media, labels: {istio.io/dataplane-mode: ambient}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}, annotations: {sidecar.istio.io/bootstrapOverride: mine}}
    spec: {containers: [{name: app, image: cart}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: cart-5d8f7c-x2v9q
  namespace: shop
  labels: {app: cart}
  annotations: {sidecar.istio.io/status: '{"initContainers":["istio-proxy"],"containers":null,"volumes":["istio-envoy"],"revision":"default"}'}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cart-5d8f7c, uid: 1-2-3, controller: true}]
spec:
  initContainers: [{name: istio-proxy, image: "istio/proxyv2:1.32.0", args: [proxy, sidecar]}]
  containers: [{name: app, image: cart}]
---
# It has no pod just now.
apiVersion: batch/v1
kind: CronJob
metadata: {name: invoices, namespace: billing}
spec:
  schedule: "@monthly"
  jobTemplate:
    spec:
      template:
        metadata: {annotations: {sidecar.istio.io/interceptionMode: TPROXY}}
        spec: {restartPolicy: Never, containers: [{name: app, image: invoices}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: report, namespace: tools}
spec:
  selector: {matchLabels: {app: report}}
  template:
    metadata: {labels: {app: report, sidecar.istio.io/inject: "true"}}
    spec: {containers: [{name: app, image: report}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: istio-ingressgateway, namespace: istio-system}
spec:
  selector: {matchLabels: {istio: ingressgateway}}
  template:
    metadata: {labels: {istio: ingressgateway, sidecar.istio.io/inject: "false"}}
    spec: {containers: [{name: istio-proxy, image: "istio/proxyv2:1.32.0", args: [proxy, router]}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-reports, namespace: shop, labels: {istio.io/rev: default}}
spec: {action: DENY, rules: [{from: [{source: {principals: [corp.example/ns/tools/sa/default]}}]}]}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: istio}, spec: {controllerName: istio.io/gateway-controller}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door, namespace: edge}
spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: old, namespace: shop, annotations: {kubernetes.io/ingress.class: istio}}
spec: {defaultBackend: {service: {name: cart, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: nginx, namespace: shop}
spec: {ingressClassName: nginx, defaultBackend: {service: {name: cart, port: {number: 80}}}}
---
# A kind of some later Istio.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: quarantines.security.istio.io}
spec:
  group: security.istio.io
  scope: Namespaced
  names: {kind: Quarantine, plural: quarantines}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
