{apiVersion: v1, kind: ServiceAccount, metadata: {name: istiod}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: istiod}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: istiod, namespace: istio-system}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: istio}, data: {mesh: "trustDomain: example.org"}}
---
# These templates run a stock Envoy under Fairway's agent, in place of Istio's proxy image.
apiVersion: v1
kind: ConfigMap
metadata: {name: istio-sidecar-injector}
data:
  values: '{"global": {"hub": "localhost", "tag": "1", "proxy": {"image": "stand-in-proxy"}}}'
  config: |
    policy: enabled
    defaultTemplates: [sidecar]
    templates:
      sidecar: |
        metadata:
          labels: {security.istio.io/tlsMode: istio}
        spec:
          initContainers:
            - name: istio-init
              image: localhost/nft:1
              securityContext: {capabilities: {add: [NET_ADMIN]}}
              args:
                - >-
                  add table ip istio;
                  add chain ip istio leaving { type nat hook output priority -100; };
                  add rule ip istio leaving meta skuid != 1337 ip daddr != 127.0.0.0/8 meta l4proto 6 redirect to :15001;
                  add chain ip istio arriving { type nat hook prerouting priority -100; };
                  add rule ip istio arriving tcp dport != 15021 redirect to :15006
            - name: istio-proxy
              image: localhost/stand-in-proxy:1
              command: [fairway, agent]
              args:
                - --name=$(POD_NAME)
                - --namespace=$(POD_NAMESPACE)
                - --serviceAccount=$(SERVICE_ACCOUNT)
                - --ip=$(INSTANCE_IP)
                - --clusterID=Kubernetes
                - --labelsFile=/etc/istio/pod/labels
                - --discoveryAddr=istiod.istio-system.svc:15012
                - --statusAddr=:15021
                - --minDrain=0s
                - --maxDrain=5s
              env:
                - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
                - {name: SERVICE_ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}
                - {name: INSTANCE_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                - {name: ONLY_UNDER_ISTIOD, value: "yes"}
              securityContext: {runAsUser: 1337, runAsGroup: 1337}
              startupProbe: {httpGet: {path: /healthz/ready, port: 15021}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 600}
              volumeMounts:
                - {name: istio-envoy, mountPath: /etc/istio/proxy}
                - {name: istio-token, mountPath: /var/run/secrets/tokens}
                - {name: istiod-ca-cert, mountPath: /var/run/secrets/istio}
                - {name: istio-podinfo, mountPath: /etc/istio/pod}
              restartPolicy: Always
              lifecycle: {preStop: {exec: {command: [fairway, agent, drain]}}}
          volumes:
            - {name: istio-envoy, emptyDir: {medium: Memory}}
            - {name: istio-token, projected: {sources: [{serviceAccountToken: {audience: istio-ca, path: istio-token}}]}}
            - {name: istiod-ca-cert, configMap: {name: istio-ca-root-cert}}
            - {name: istio-podinfo, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
      kube-gateway: |
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: {{ .DeploymentName }}
          namespace: {{ .Namespace }}
          ownerReferences: [{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, name: {{ .Name }}, uid: "{{ .UID }}"}]
        ---
        apiVersion: v1
        kind: Service
        metadata:
          name: {{ .DeploymentName }}
          namespace: {{ .Namespace }}
          ownerReferences: [{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, name: {{ .Name }}, uid: "{{ .UID }}"}]
        spec:
          type: ClusterIP
          selector: {gateway.networking.k8s.io/gateway-name: "{{ .Name }}"}
          ports: [{name: http, port: 8080, protocol: TCP, appProtocol: http}]
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: {{ .DeploymentName }}
          namespace: {{ .Namespace }}
          ownerReferences: [{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, name: {{ .Name }}, uid: "{{ .UID }}"}]
        spec:
          selector:
            matchLabels: {gateway.networking.k8s.io/gateway-name: "{{ .Name }}"}
          template:
            metadata:
              labels: {gateway.networking.k8s.io/gateway-name: "{{ .Name }}", sidecar.istio.io/inject: "false"}
            spec:
              serviceAccountName: {{ .ServiceAccount }}
              containers:
                - name: istio-proxy
                  image: localhost/stand-in-proxy:1
                  command: [fairway, agent]
                  args:
                    - --name=$(POD_NAME)
                    - --namespace=$(POD_NAMESPACE)
                    - --serviceAccount=$(SERVICE_ACCOUNT)
                    - --ip=$(INSTANCE_IP)
                    - --clusterID=Kubernetes
                    - --labelsFile=/etc/istio/pod/labels
                    - --discoveryAddr=istiod.istio-system.svc:15012
                    - --statusAddr=:15021
                    - --router
                  env:
                    - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                    - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
                    - {name: SERVICE_ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}
                    - {name: INSTANCE_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                    - {name: ONLY_UNDER_ISTIOD, value: "yes"}
                  securityContext: {runAsUser: 1337, runAsGroup: 1337}
                  startupProbe: {httpGet: {path: /healthz/ready, port: 15021}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 600}
                  volumeMounts:
                    - {name: istio-envoy, mountPath: /etc/istio/proxy}
                    - {name: istio-token, mountPath: /var/run/secrets/tokens}
                    - {name: istiod-ca-cert, mountPath: /var/run/secrets/istio}
                    - {name: istio-podinfo, mountPath: /etc/istio/pod}
              volumes:
                - {name: istio-envoy, emptyDir: {medium: Memory}}
                - {name: istio-token, projected: {sources: [{serviceAccountToken: {audience: istio-ca, path: istio-token}}]}}
                - {name: istiod-ca-cert, configMap: {name: istio-ca-root-cert}}
                - {name: istio-podinfo, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
---
apiVersion: v1
kind: Service
metadata: {name: istiod, labels: {app: istiod, istio.io/rev: default}}
spec:
  selector: {app: istiod}
  ports: [{name: https-dns, port: 15012}, {name: https-webhook, port: 443, targetPort: 15017}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod, labels: {app: istiod, istio.io/rev: default}}
spec:
  selector: {matchLabels: {app: istiod}}
  template:
    metadata: {labels: {app: istiod, istio.io/rev: default}}
    spec:
      serviceAccountName: istiod
      containers:
        - name: discovery
          image: localhost/istiod:1
          args: [discovery]
          env:
            - {name: REVISION, value: default}
            - {name: POD_NAMESPACE, value: istio-system}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            # A stock Envoy lacks these two filters.
            - {name: PILOT_ENABLE_METADATA_EXCHANGE, value: "false"}
            - {name: PILOT_ENABLE_ALPN_FILTER, value: "false"}
          readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 1, timeoutSeconds: 20}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: istiod-default-validator, labels: {app: istiod, istio.io/rev: default}}
webhooks:
  - name: validation.istio.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore # istiod makes it Fail once it is ready
    clientConfig: {service: {namespace: istio-system, name: istiod, path: /validate}}
    rules: [{apiGroups: [networking.istio.io, security.istio.io], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE]}]
    objectSelector: {matchExpressions: [{key: istio.io/rev, operator: DoesNotExist}]}
