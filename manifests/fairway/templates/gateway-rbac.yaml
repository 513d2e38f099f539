{{- /* Two rights that reach beyond Fairway's own namespace, each bound only where the values say. */}}
{{- define "fairway.grant" -}}
{{- $root := index . 0 }}
{{- $role := index . 1 }}
{{- $namespaces := index . 2 | uniq }}
{{- range $namespace := has "*" $namespaces | ternary (list "*") $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ eq $namespace "*" | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  {{- include "fairway.clusterMetadata" (list $root $role) | nindent 2 }}
  {{- if ne $namespace "*" }}
  namespace: {{ quote $namespace }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "fairway.name" $root }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}
{{- end }}
{{- if include "fairway.runsControlPlane" . }}
{{- $credentials := print (include "fairway.name" .) "-credentials" }}
{{- $deployer := print (include "fairway.name" .) "-deployer" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "fairway.clusterMetadata" (list . $credentials) | nindent 2 }}
rules:
  # Each request names one object, which configuration refers to.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [list, watch]
{{- include "fairway.grant" (list . $credentials ((.Values.gateways).secretNamespaces | default list)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "fairway.clusterMetadata" (list . $deployer) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts, services]
    verbs: [get, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, create, patch, delete]
{{- include "fairway.grant" (list . $deployer ((.Values.gateways).deployNamespaces | default list)) }}
{{- end }}
