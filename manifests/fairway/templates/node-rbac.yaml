{{- if include "fairway.runsNode" . }}
{{- $agent := list . "fairway-node" }}
{{- $plugin := list . "fairway-cni" }}
{{ include "fairway.account" $agent }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "fairway.clusterMetadata" $agent | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [get, list, watch]
  # To mark a pod as enrolled, and to lift the start-up taint.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fairway.metadata" $agent | nindent 2 }}
rules:
  # To tell a restart from an uninstall.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [fairway-node]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [fairway-cni]
    verbs: [create]
---
{{- /* No pod runs as this account. The plugin uses it to ask about a pod while the agent is down. */}}
{{ include "fairway.account" $plugin }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "fairway.clusterMetadata" $plugin | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fairway.metadata" $plugin | nindent 2 }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [fairway-node]
    verbs: [get]
{{- end }}
