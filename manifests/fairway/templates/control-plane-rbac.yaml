{{- if include "fairway.runsControlPlane" . }}
{{- $name := include "fairway.name" . }}
{{- $self := list . $name }}
{{ include "fairway.account" $self }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "fairway.clusterMetadata" $self | nindent 2 }}
rules:
  # The registry and the rules.
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  {{- range $group, $kinds := .Files.Get "files/kinds.yaml" | fromYaml }}
  - apiGroups: [{{ $group }}]
    resources: [{{ sortAlpha $kinds.read | join ", " }}]
    verbs: [list, watch]
  {{- end }}
  # Who a caller is.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # Which gateways are entitled to Secrets, whether an istiod runs, and how Gateways' own objects are.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  # Which other control planes are installed.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list, watch]
  # What the leader writes. RBAC cannot limit a create by name.
  - apiGroups: [networking.istio.io]
    resources: [serviceentries/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [services/status]
    verbs: [patch]
  - apiGroups: [gateway.networking.k8s.io]
    resources:
      {{- range list "backendtlspolicies" "gatewayclasses" "gateways" "grpcroutes" "httproutes" "listenersets" "tcproutes" "tlsroutes" "udproutes" }}
      - {{ . }}/status
      {{- end }}
    verbs: [patch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ .Values.rootCertConfigMap }}]
    verbs: [list, watch, update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fairway.metadata" $self | nindent 2 }}
rules:
  # The CA's keys, and the credentials of other clusters, which have no fixed names.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [fairway-ca-state]
    verbs: [update]
  # The lease's name depends on discoverySelectors.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
{{- end }}
