{{- /* Fairway writes each caBundle and nothing else. The chart writes everything else and no caBundle. */}}
{{- define "fairway.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service: {namespace: {{ (first .).Release.Namespace | quote }}, name: {{ include "fairway.name" (first .) }}, port: 443, path: {{ last . }}}
{{- end }}

{{- if include "fairway.runsControlPlane" . }}
{{- $self := list . (include "fairway.name" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "fairway.clusterMetadata" $self | nindent 2 }}
    # By these, each control plane knows of the others.
    istio.io/rev: {{ include "fairway.revision" . | quote }}
  annotations:
    fairway.io/revision-tags: {{ join "," .Values.revisionTags | quote }}
    {{- with .Values.takeTagsFrom }}
    fairway.io/takes-tags-from: {{ quote . }}
    {{- end }}
webhooks:
  {{- range $name, $selectors := include "fairway.injectors" . | fromJson }}
  - name: {{ $name }}.inject.fairway.svc
    {{- include "fairway.webhook" (list $ "/inject") | nindent 4 }}
    failurePolicy: Fail
    timeoutSeconds: 10
    reinvocationPolicy: Never
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
    {{- range $field, $expressions := dict "namespaceSelector" $selectors.namespace "objectSelector" $selectors.pod }}
    {{ $field }}:
      matchExpressions:
        {{- range $expressions }}
        - {{ toJson . }}
        {{- end }}
    {{- end }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "fairway.clusterMetadata" $self | nindent 2 }}
webhooks:
  - name: validate.fairway.svc
    {{- include "fairway.webhook" (list . "/validate") | nindent 4 }}
    {{- /* A canary, or a Fairway beside an istiod, must not hold up the others' config while it is down. */}}
    failurePolicy: {{ include "fairway.isDefault" . | empty | ternary "Ignore" "Fail" }}
    timeoutSeconds: 10
    rules:
      {{- range $group, $kinds := .Files.Get "files/kinds.yaml" | fromYaml }}
      {{- with $kinds.validated }}
      - apiGroups: [{{ $group }}]
        apiVersions: ["*"]
        resources: [{{ sortAlpha . | join ", " }}]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- end }}
      {{- end }}
  # It refuses nothing, and these objects may be another controller's, so they do not wait for Fairway.
  - name: warn.fairway.svc
    {{- include "fairway.webhook" (list . "/validate") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      {{- range $group, $kinds := .Files.Get "files/kinds.yaml" | fromYaml }}
      {{- with $kinds.warned }}
      - apiGroups: [{{ $group }}]
        apiVersions: ["*"]
        resources: [{{ sortAlpha . | join ", " }}]
        operations: [CREATE, UPDATE]
        scope: "*"
      {{- end }}
      {{- end }}
  # The values' schema knows the mesh config's fields and types. This knows the rest of its rules.
  - name: mesh.fairway.svc
    {{- include "fairway.webhook" (list . "/validate-mesh") | nindent 4 }}
    # A control plane that is down may need a new mesh config to come back.
    failurePolicy: Ignore
    timeoutSeconds: 10
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE], scope: Namespaced}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
    objectSelector:
      matchLabels:
        {{- include "fairway.selector" (last $self) | nindent 8 }}
{{- end }}
