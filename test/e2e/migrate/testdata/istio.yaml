# An istiod and istio-cni, in the shape that Istio's charts give them, less what nothing here reads.
apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system, labels: {istio.io/rev: default}}
data:
  meshNetworks: "networks: {}"
  mesh: |
    defaultConfig: {discoveryAddress: "istiod.istio-system.svc:15012", terminationDrainDuration: 1m}
    defaultProviders: {metrics: [prometheus]}
    enablePrometheusMerge: true
    enableTracing: false
    meshMTLS: {minProtocolVersion: TLSV1_3}
    outboundTrafficPolicy: {mode: REGISTRY_ONLY}
    rootNamespace: istio-system
    trustDomain: corp.example
---
apiVersion: v1
kind: ConfigMap
metadata: {name: istio-sidecar-injector, namespace: istio-system, labels: {istio.io/rev: default}}
data:
  config: |
    defaultTemplates: [sidecar]
    policy: enabled
    neverInjectSelector: []
    injectedAnnotations:
    templates: {sidecar: "...", gateway: "...", vault: "..."}
  values: |
    {"global": {"caAddress": "", "network": "", "proxy": {"includeIPRanges": "*", "excludeIPRanges": "", "excludeOutboundPorts": 5432,
      "resources": {"limits": {"cpu": "2000m", "memory": "1024Mi"}, "requests": {"cpu": "100m", "memory": "128Mi"}}}},
     "sidecarInjectorWebhook": {"rewriteAppHTTPProbe": true, "templates": {"vault": "..."}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod, namespace: istio-system}
spec:
  selector: {matchLabels: {istio: pilot}}
  template:
    metadata: {labels: {app: istiod, istio: pilot, istio.io/rev: default, sidecar.istio.io/inject: "false"}}
    spec:
      containers:
      - name: discovery
        image: istio/pilot:1.32.0
        args: [discovery, "--monitoringAddr=:15014", "--log_output_level=default:info", --domain, cluster.local, --keepaliveMaxServerConnectionAge, 30m]
        env:
        - {name: REVISION, value: default}
        - {name: PILOT_CERT_PROVIDER, value: istiod}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: PILOT_TRACE_SAMPLING, value: "10"}
        - {name: CLUSTER_ID, value: east}
        - {name: PILOT_SCOPE_GATEWAY_TO_NAMESPACE, value: "true"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: istio-sidecar-injector, labels: {istio.io/rev: default}}
webhooks:
- &injector
  name: namespace.sidecar-injector.istio.io
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {name: istiod, namespace: istio-system, path: /inject}}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  namespaceSelector: {matchLabels: {istio-injection: enabled}}
  objectSelector: {matchExpressions: [{key: sidecar.istio.io/inject, operator: NotIn, values: ["false"]}]}
- <<: *injector
  name: object.sidecar-injector.istio.io
  namespaceSelector: {matchExpressions: [{key: istio-injection, operator: DoesNotExist}, {key: istio.io/rev, operator: DoesNotExist}]}
  objectSelector: {matchLabels: {sidecar.istio.io/inject: "true"}, matchExpressions: [{key: istio.io/rev, operator: DoesNotExist}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: istio-revision-tag-stable, labels: {istio.io/rev: default, istio.io/tag: stable}}
webhooks:
- name: rev.namespace.sidecar-injector.istio.io
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {name: istiod, namespace: istio-system, path: /inject}}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  namespaceSelector: {matchLabels: {istio.io/rev: stable}, matchExpressions: [{key: istio-injection, operator: DoesNotExist}]}
  objectSelector: {matchExpressions: [{key: sidecar.istio.io/inject, operator: NotIn, values: ["false"]}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: istiod-default-validator, labels: {istio.io/rev: default}}
webhooks:
- name: validation.istio.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig: {service: {name: istiod, namespace: istio-system, path: /validate}}
  rules: [{operations: [CREATE, UPDATE], apiGroups: [security.istio.io, networking.istio.io], apiVersions: ["*"], resources: ["*"]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: istio-cni-config, namespace: kube-system}
data: {AMBIENT_ENABLED: "false", CHAINED_CNI_PLUGIN: "true", EXCLUDE_NAMESPACES: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: istio-cni-node, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: istio-cni-node}}
  template:
    metadata: {labels: {k8s-app: istio-cni-node}}
    spec:
      containers: [{name: install-cni, image: "istio/install-cni:1.32.0", envFrom: [{configMapRef: {name: istio-cni-config}}]}]
      volumes:
      - {name: cni-bin-dir, hostPath: {path: /usr/lib/cni}}
      - {name: cni-net-dir, hostPath: {path: /etc/cni/net.d}}
