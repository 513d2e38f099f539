{{- /* Fairway writes each caBundle and nothing else. The chart writes everything else and no caBundle. */}}
{{- define "fairway.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service: {namespace: {{ (first .).Release.Namespace | quote }}, name: fairway, port: 443, path: {{ last . }}}
{{- end }}

{{- define "fairway.injector" -}}
{{ include "fairway.webhook" (list . "/inject") }}
failurePolicy: Fail
timeoutSeconds: 10
reinvocationPolicy: Never
rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
{{- end }}

{{- /* The webhook must never hold back the pods that it needs in order to run. */}}
{{- $spared := prepend (.Values.excludeNamespaces | default list) .Release.Namespace | uniq | toJson }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "fairway.clusterMetadata" (list . "fairway") | nindent 2 }}
webhooks:
  - name: namespace.inject.fairway.svc
    {{- include "fairway.injector" . | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ $spared }}}
        - {key: istio-injection, operator: In, values: [enabled]}
    objectSelector:
      matchExpressions:
        - {key: sidecar.istio.io/inject, operator: NotIn, values: ["false"]}
  - name: pod.inject.fairway.svc
    {{- include "fairway.injector" . | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ $spared }}}
        - {key: istio-injection, operator: DoesNotExist}
    objectSelector:
      matchExpressions:
        - {key: sidecar.istio.io/inject, operator: In, values: ["true"]}
  {{- if not (has .Release.Namespace (.Values.excludeNamespaces | default list)) }}
  # Istio's gateway chart, whose pods have these labels, is often installed beside the control plane.
  - name: gateway.inject.fairway.svc
    {{- include "fairway.injector" . | nindent 4 }}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
    objectSelector:
      matchExpressions:
        - {key: sidecar.istio.io/inject, operator: In, values: ["true"]}
        - {key: istio, operator: Exists}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "fairway.clusterMetadata" (list . "fairway") | nindent 2 }}
webhooks:
  - name: validate.fairway.svc
    {{- include "fairway.webhook" (list . "/validate") | nindent 4 }}
    failurePolicy: Fail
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
