{{- if include "fairway.runsNode" . }}
{{- $self := list . "fairway-node" }}
{{- $values := .Values.node }}
{{- /* The plugin runs on the node and reads paths that the agent wrote, so they are the same on both sides. */}}
{{- $folders := dict "cni-bin" $values.cniBinDir "cni-conf" $values.cniConfDir "run" "/var/run/fairway" "ztunnel" "/var/run/ztunnel" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  selector:
    matchLabels:
      {{- include "fairway.selector" "fairway-node" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fairway.podLabels" $self | nindent 8 }}
      annotations:
        {{- include "fairway.scrape" 15016 | fromYaml | merge (dict) ($values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: fairway-node
      hostNetwork: true
      {{- include "fairway.placement" (list . $values) | trim | nindent 6 }}
      containers:
        - name: agent
          image: {{ include "fairway.image" $self }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - --cniBinDir={{ $values.cniBinDir }}
            - --cniConfDir={{ $values.cniConfDir }}
            - --excludeNamespaces={{ join "," .Values.excludeNamespaces }}
            - --ambient={{ .Values.ambient.enabled }}
            - --ambientDNS={{ .Values.ambient.dnsCapture }}
            - --httpAddr=:15016
            - --logLevel={{ .Values.logLevel }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: http-monitoring, containerPort: 15016, hostPort: 15016, protocol: TCP}
          readinessProbe:
            httpGet: {path: /ready, port: http-monitoring}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 5
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add:
                - NET_ADMIN # write pods' rules
                - SYS_ADMIN # enter their network namespaces
                - SYS_PTRACE # find those through /proc after a restart
                - DAC_OVERRIDE # write to CNI folders that root does not own
          volumeMounts:
            {{- range $name, $path := $folders }}
            - {name: {{ $name }}, mountPath: {{ quote $path }}}
            {{- end }}
            - {name: proc, mountPath: /host/proc, readOnly: true}
      volumes:
        {{- range $name, $path := $folders }}
        - name: {{ $name }}
          hostPath: {path: {{ quote $path }}, type: DirectoryOrCreate}
        {{- end }}
        - name: proc
          hostPath: {path: /proc, type: Directory}
{{- end }}
