{{- if and (.Values.ingressGateway).enabled (include "fairway.mayHave" (list . "apps/v1" "Deployment" .Release.Namespace "istio-ingressgateway")) }}
{{- $self := list . "istio-ingressgateway" }}
{{- $values := .Values.ingressGateway }}
{{- if not (and ($values.service).type ($values.service).ports) }}
{{- fail "the values reused from an earlier release lack the defaults of ingressGateway: upgrade with --reset-then-reuse-values" }}
{{- end }}
{{- $selector := dict "app" "istio-ingressgateway" "istio" "ingressgateway" }}
{{- $security := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
rules:
  # This entitles it to credentialName. Its pods have no token with which to use the right themselves.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: istio-ingressgateway}
subjects:
  - {kind: ServiceAccount, name: istio-ingressgateway, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
  {{- with $values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $values.service.type }}
  {{- with $values.service.externalTrafficPolicy }}
  externalTrafficPolicy: {{ . }}
  {{- end }}
  selector: {{ toJson $selector }}
  ports:
    {{- toYaml $values.service.ports | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $selector }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
spec:
  {{- with $values.replicas }}
  replicas: {{ . }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{ toJson $selector }}
  # Written out in full, since the webhook that would inject it is installed after it.
  template:
    metadata:
      labels:
        {{- include "fairway.podLabels" $self | nindent 8 }}
        {{- toYaml $selector | nindent 8 }}
      annotations:
        {{- include "fairway.scrape" 15020 | fromYaml | merge (dict) ($values.podAnnotations | default dict) (dict "prometheus.io/path" "/stats/prometheus") | toYaml | nindent 8 }}
    spec:
      serviceAccountName: istio-ingressgateway
      automountServiceAccountToken: false
      {{- include "fairway.placement" (list . $values) | trim | nindent 6 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1337
        runAsGroup: 1337
        seccompProfile: {type: RuntimeDefault}
        sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]
      initContainers:
        - name: fairway-install
          image: {{ include "fairway.image" (list . "fairway") }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [agent, install, --copyTo=/var/lib/fairway/fairway]
          resources: {{ toJson $values.resources }}
          securityContext: {{ toJson $security }}
          volumeMounts:
            - {name: fairway-agent, mountPath: /var/lib/fairway}
      containers:
        - name: istio-proxy
          image: {{ .Values.sidecar.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [/var/lib/fairway/fairway]
          args:
            - agent
            - --router
            - --name=$(POD_NAME)
            - --namespace={{ .Release.Namespace }}
            - --serviceAccount=istio-ingressgateway
            - --nodeName=$(NODE_NAME)
            - --ip=$(INSTANCE_IPS)
            - --labelsFile=/etc/istio/pod/labels
            - --domain={{ .Values.clusterDomain }}
            - --discoveryAddr={{ include "fairway.discoveryAddr" (list . "ingressGateway") }}
            - --statusAddr=:15020,:15021,:15090
            - --minDrain=5s
            - --maxDrain=28s
            - --concurrency=0
            {{- with (($values.resources).limits).memory }}
            {{- /* Three quarters of the limit. The rest is for the agent and the kernel's buffers. */}}
            - --maxHeap={{ mul (regexFind "^[0-9]+" . | int64) (hasSuffix "Gi" . | ternary 1024 1) 768 1024 }}
            {{- end }}
            {{- /* The kubelet would expand a single $. */}}
            {{- with (.Values.meshConfig).defaultConfig }}
            - {{ print "--defaultConfig=" (toJson .) | replace "$" "$$" | quote }}
            {{- end }}
            {{- with get ($values.podAnnotations | default dict) "proxy.istio.io/config" }}
            - {{ print "--proxyConfig=" . | replace "$" "$$" | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: INSTANCE_IPS
              valueFrom: {fieldRef: {fieldPath: status.podIPs}}
          ports:
            - {name: http-envoy-prom, containerPort: 15090, protocol: TCP}
          startupProbe:
            httpGet: {path: /healthz/ready, port: 15021}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /healthz/ready, port: 15021}
            periodSeconds: 15
            timeoutSeconds: 3
            failureThreshold: 4
          resources: {{ toJson $values.resources }}
          securityContext: {{ toJson $security }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: fairway-agent, mountPath: /var/lib/fairway, readOnly: true}
            - {name: istio-envoy, mountPath: /etc/istio/proxy}
            - {name: istio-token, mountPath: /var/run/secrets/tokens, readOnly: true}
            - {name: istiod-ca-cert, mountPath: /var/run/secrets/istio, readOnly: true}
            - {name: istio-podinfo, mountPath: /etc/istio/pod, readOnly: true}
      volumes:
        - {name: fairway-agent, emptyDir: {}}
        - {name: istio-envoy, emptyDir: {medium: Memory}}
        - name: istio-token
          projected:
            sources: [{serviceAccountToken: {audience: istio-ca, expirationSeconds: 43200, path: istio-token}}]
        - name: istiod-ca-cert
          configMap: {name: {{ .Values.rootCertConfigMap }}}
        - name: istio-podinfo
          downwardAPI:
            items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]
{{- end }}
