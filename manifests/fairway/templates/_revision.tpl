{{/*
Values that came with revisions are read with a fallback, since --reuse-values from an earlier
release has none of them. A helper that answers a question gives "true" or nothing.
*/}}

{{- define "fairway.revision" -}}
{{ .Values.revision | default "default" }}
{{- end }}

{{/* The name of a revision's objects. It takes the revision. */}}
{{- define "fairway.nameOf" -}}
fairway{{ if ne . "default" }}-{{ . }}{{ end }}
{{- end }}

{{- define "fairway.name" -}}
{{ include "fairway.nameOf" (include "fairway.revision" .) }}
{{- end }}

{{/* What istio.io/rev may say to select this release, as a JSON list. */}}
{{- define "fairway.answersTo" -}}
{{ prepend (.Values.revisionTags | default list) (include "fairway.revision" .) | uniq | toJson }}
{{- end }}

{{- define "fairway.isDefault" -}}
{{ if has "default" (include "fairway.answersTo" . | fromJsonArray) }}true{{ end }}
{{- end }}

{{- define "fairway.runsControlPlane" -}}
{{ if dig "enabled" true .Values.controlPlane }}true{{ end }}
{{- end }}

{{/*
Whether this release may have an object of which a cluster has one for all revisions: it may unless
another Fairway has it. It takes the root context and then lookup's four arguments.
*/}}
{{- define "fairway.mayHave" -}}
{{- $root := first . }}
{{- $found := lookup (index . 1) (index . 2) (index . 3) (index . 4) }}
{{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $found }}
{{- $own := and (eq $release $root.Release.Name) (eq $namespace $root.Release.Namespace) }}
{{- $adoptable := and (not $release) (not $root.Values.revision) }}
{{- if or $own $adoptable (ne (dig "metadata" "labels" "app.kubernetes.io/part-of" "" $found) "fairway") }}true{{ end }}
{{- end }}

{{- define "fairway.runsNode" -}}
{{- if kindIs "bool" .Values.node.enabled }}
{{- if .Values.node.enabled }}true{{ end }}
{{- else }}
{{- include "fairway.mayHave" (list . "rbac.authorization.k8s.io/v1" "ClusterRole" "" "fairway-node") }}
{{- end }}
{{- end }}

{{/* The control plane of the chart's ztunnel or gateway. It takes the root context and then the name of their values. */}}
{{- define "fairway.discoveryAddr" -}}
{{- $root := first . }}
{{- $revision := (get $root.Values (last .)).revision }}
{{- if and (not $revision) (not (include "fairway.runsControlPlane" $root)) }}
{{- fail (printf "controlPlane.enabled is false, so set %s.revision to the revision that is to serve it" (last .)) }}
{{- end }}
{{- include "fairway.nameOf" ($revision | default (include "fairway.revision" $root)) }}.{{ $root.Release.Namespace }}.svc:15012
{{- end }}
