{{- /*
These are templates, not files of crds/, so that an upgrade brings them up to date.
Each carries helm.sh/resource-policy: keep.
*/}}
{{- if .Values.crds.install }}
{{- range .Files.Get "files/istio-crds.yaml" | splitList "\n---\n" }}
{{- $name := regexFind "(?m)^  name: .*$" . | trimPrefix "  name: " }}
{{- $existing := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $existing }}
{{- if or (not $existing) (and (eq $release $.Release.Name) (eq $namespace $.Release.Namespace)) }}
---
{{ . }}
{{- end }}
{{- end }}
{{- end }}
