{{/* The helpers that take a list want the root context and then a name. */}}

{{- define "fairway.selector" -}}
app.kubernetes.io/name: {{ . }}
{{- end }}

{{- define "fairway.labels" -}}
{{ include "fairway.selector" (last .) }}
app.kubernetes.io/part-of: fairway
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{- define "fairway.clusterMetadata" -}}
name: {{ last . }}
labels:
  {{- include "fairway.labels" . | nindent 2 }}
{{- end }}

{{- define "fairway.metadata" -}}
{{ include "fairway.clusterMetadata" . }}
namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* Fairway's own pods stay out of the mesh, whatever their namespace asks for. */}}
{{- define "fairway.podLabels" -}}
{{ include "fairway.labels" . }}
istio.io/dataplane-mode: none
sidecar.istio.io/inject: "false"
{{- end }}

{{- define "fairway.image" -}}
{{- $root := first . -}}
{{ trimSuffix "/" $root.Values.registry }}/{{ last . }}:{{ $root.Values.tag | default $root.Chart.AppVersion }}
{{- end }}

{{/* A service account, bound to the ClusterRole and the Role of the same name. */}}
{{- define "fairway.account" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fairway.metadata" . | nindent 2 }}
{{- range $kind, $metadata := dict "ClusterRole" "fairway.clusterMetadata" "Role" "fairway.metadata" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include $metadata $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ last $ }}}
subjects:
  - {kind: ServiceAccount, name: {{ last $ }}, namespace: {{ (first $).Release.Namespace | quote }}}
{{- end }}
{{- end }}

{{/* Where and how a pod runs. It takes the root context and then a section of the values. */}}
{{- define "fairway.placement" -}}
{{- with (last .).priorityClassName }}
priorityClassName: {{ . }}
{{- end }}
{{- with (last .).nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with (last .).tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Turns {cpu: 1, memory: 1Gi} into cpu=1,memory=1Gi. */}}
{{- define "fairway.quantities" -}}
{{- $pairs := list }}
{{- range $name, $quantity := . }}
{{- $pairs = append $pairs (printf "%s=%v" $name $quantity) }}
{{- end }}
{{- join "," $pairs }}
{{- end }}

{{- define "fairway.scrape" -}}
prometheus.io/scrape: "true"
prometheus.io/port: {{ . | quote }}
{{- end }}
