{{- if and .Values.ztunnel.enabled (include "fairway.mayHave" (list . "apps/v1" "DaemonSet" .Release.Namespace "ztunnel")) }}
{{- if not .Values.ambient.enabled }}
{{- fail "ztunnel.enabled needs ambient.enabled: without it the node agent hands ztunnel no pods" }}
{{- end }}
{{- $self := list . "ztunnel" }}
{{- $controlPlane := include "fairway.discoveryAddr" (list . "ztunnel") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
spec:
  updateStrategy:
    # The new ztunnel listens in every pod before the old one stops.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "fairway.selector" "ztunnel" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fairway.podLabels" $self | nindent 8 }}
      annotations:
        {{- include "fairway.scrape" 15020 | nindent 8 }}
    spec:
      serviceAccountName: ztunnel
      terminationGracePeriodSeconds: 30
      {{- include "fairway.placement" (list . .Values.node) | trim | nindent 6 }}
      containers:
        - name: ztunnel
          image: {{ .Values.ztunnel.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [proxy, ztunnel]
          env:
            - {name: XDS_ADDRESS, value: {{ quote $controlPlane }}}
            - {name: CA_ADDRESS, value: {{ quote $controlPlane }}}
            - {name: XDS_ROOT_CA, value: /var/run/secrets/istio/root-cert.pem}
            - {name: CA_ROOT_CA, value: /var/run/secrets/istio/root-cert.pem}
            - {name: AUTH_TOKEN, value: /var/run/secrets/tokens/istio-token}
            - {name: ISTIO_META_CLUSTER_ID, value: {{ quote .Values.clusterID }}}
            - {name: CLUSTER_DOMAIN, value: {{ quote .Values.clusterDomain }}}
            - {name: TERMINATION_GRACE_PERIOD_SECONDS, value: "30"}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: INSTANCE_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: SERVICE_ACCOUNT
              valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}
            {{- with .Values.ztunnel.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http-monitoring, containerPort: 15020, protocol: TCP}
          readinessProbe:
            httpGet: {path: /healthz/ready, port: 15021}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 5
          resources:
            {{- toYaml .Values.ztunnel.resources | nindent 12 }}
          securityContext:
            runAsUser: 0
            runAsGroup: 1337
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN, NET_RAW, SYS_ADMIN]
          volumeMounts:
            - {name: roots, mountPath: /var/run/secrets/istio, readOnly: true}
            - {name: token, mountPath: /var/run/secrets/tokens, readOnly: true}
            - {name: socket, mountPath: /var/run/ztunnel}
      volumes:
        - name: roots
          configMap: {name: {{ .Values.rootCertConfigMap }}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: istio-token, audience: istio-ca, expirationSeconds: 43200}
        - name: socket
          hostPath: {path: /var/run/ztunnel, type: DirectoryOrCreate}
{{- end }}
