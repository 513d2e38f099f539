{{- if include "fairway.runsControlPlane" . }}
{{- $name := include "fairway.name" . }}
{{- $self := list . $name }}
{{- $image := include "fairway.image" (list . "fairway") }}
{{- $values := .Values.controlPlane }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
data:
  mesh: |
    {{- toYaml (.Values.meshConfig | default dict) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
spec:
  selector:
    {{- include "fairway.selector" $name | nindent 4 }}
  ports:
    - {name: tls-xds, port: 15012, targetPort: tls-xds, protocol: TCP}
    - {name: https-webhooks, port: 443, targetPort: https-webhooks, protocol: TCP}
    - {name: http-monitoring, port: 15014, targetPort: http-monitoring, protocol: TCP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
spec:
  # Unlike minAvailable, this lets a node drain when there is only one replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "fairway.selector" $name | nindent 6 }}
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
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "fairway.selector" $name | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fairway.podLabels" $self | nindent 8 }}
        app.kubernetes.io/component: control-plane
        istio.io/rev: {{ include "fairway.revision" . | quote }}
      annotations:
        {{- include "fairway.scrape" 15014 | fromYaml | merge (dict) ($values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "fairway.placement" (list . $values) | trim | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "fairway.selector" $name | nindent 14 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1337
        runAsGroup: 1337
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: discovery
          image: {{ $image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - discovery
            - --namespace={{ .Release.Namespace }}
            {{- with .Values.revision }}
            - --revision={{ . }}
            {{- end }}
            {{- with .Values.revisionTags }}
            - --revisionTags={{ join "," . }}
            {{- end }}
            - --clusterID={{ .Values.clusterID }}
            - --domain={{ .Values.clusterDomain }}
            - --logLevel={{ .Values.logLevel }}
            - --rootCertConfigMap={{ .Values.rootCertConfigMap }}
            - --meshConfig=/etc/fairway/mesh
            - --grpcAddr=
            - --secureGRPCAddr=:15012
            - --httpsAddr=:15017
            - --webhookConfig={{ $name }}
            - --httpAddr=:8080
            - --monitoringAddr=:15014
            - --agentImage={{ $image }}
            - --envoyImage={{ .Values.sidecar.image }}
            - --imagePullPolicy={{ .Values.imagePullPolicy }}
            - --imagePullSecrets={{ join "," .Values.imagePullSecrets }}
            - --sidecarRequests={{ include "fairway.quantities" (.Values.sidecar.resources).requests }}
            - --sidecarLimits={{ include "fairway.quantities" (.Values.sidecar.resources).limits }}
            - --sidecarDNSCapture={{ .Values.sidecar.dnsCapture }}
            {{- if eq (toString .Values.sidecar.lazy) "false" }}
            - --sidecarLazy=false
            {{- end }}
            {{- range $rule, $limit := .Values.ruleLimits }}
            - --maxRule{{ title $rule }}={{ int64 $limit }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: tls-xds, containerPort: 15012, protocol: TCP}
            - {name: https-webhooks, containerPort: 15017, protocol: TCP}
            - {name: http-monitoring, containerPort: 15014, protocol: TCP}
            - {name: http-ready, containerPort: 8080, protocol: TCP}
          readinessProbe:
            httpGet: {path: /ready, port: http-ready}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 5
          # Not /ready: a restart would not bring back an API server that is away.
          livenessProbe:
            httpGet: {path: /metrics, port: http-monitoring}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            # Webhook calls keep arriving until every node has seen the endpoint go.
            preStop: {sleep: {seconds: 5}}
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: mesh, mountPath: /etc/fairway, readOnly: true}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: mesh
          configMap: {name: {{ $name }}}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
