{{/*
Which pods this release injects, as a JSON object of webhooks by name. As in Istio, a namespace's
istio-injection outranks its istio.io/rev, and both outrank the pod's.
*/}}
{{- define "fairway.injectors" -}}
{{- $excluded := .Values.excludeNamespaces | default list }}
{{- /* The webhook must never hold back the pods that it needs in order to run. */}}
{{- $elsewhere := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (prepend $excluded .Release.Namespace | uniq) }}
{{- $home := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (list .Release.Namespace) }}
{{- $named := dict "key" "istio.io/rev" "operator" "In" "values" (include "fairway.answersTo" . | fromJsonArray) }}
{{- $unnamed := dict "key" "istio.io/rev" "operator" "DoesNotExist" }}
{{- $enabled := dict "key" "istio-injection" "operator" "In" "values" (list "enabled") }}
{{- $silent := dict "key" "istio-injection" "operator" "DoesNotExist" }}
{{- $willing := dict "key" "sidecar.istio.io/inject" "operator" "NotIn" "values" (list "false") }}
{{- $asks := dict "key" "sidecar.istio.io/inject" "operator" "In" "values" (list "true") }}
{{- $gateway := dict "key" "istio" "operator" "Exists" }}

{{- $hooks := dict }}
{{- $_ := set $hooks "rev.namespace" (dict "namespace" (list $elsewhere $silent $named) "pod" (list $willing)) }}
{{- $_ = set $hooks "rev.pod" (dict "namespace" (list $elsewhere $silent $unnamed) "pod" (list $willing $named)) }}
{{- if include "fairway.isDefault" . }}
{{- $_ = set $hooks "namespace" (dict "namespace" (list $elsewhere $enabled) "pod" (list $willing)) }}
{{- $_ = set $hooks "pod" (dict "namespace" (list $elsewhere $silent $unnamed) "pod" (list $asks $unnamed)) }}
{{- end }}
{{- /* Istio's gateway chart, whose pods have these labels, is often installed beside the control plane. */}}
{{- if not (has .Release.Namespace $excluded) }}
{{- $_ = set $hooks "rev.namespace.gateway" (dict "namespace" (list $home $silent $named) "pod" (list $asks $gateway)) }}
{{- $_ = set $hooks "rev.pod.gateway" (dict "namespace" (list $home $silent $unnamed) "pod" (list $asks $gateway $named)) }}
{{- if include "fairway.isDefault" . }}
{{- $_ = set $hooks "gateway" (dict "namespace" (list $home $unnamed) "pod" (list $asks $gateway $unnamed)) }}
{{- end }}
{{- end }}
{{- toJson $hooks }}
{{- end }}

{{/* Whether some object could match both a list of expressions and a label selector. It takes the two. */}}
{{- define "fairway.intersects" -}}
{{- $selector := last . | default dict }}
{{- $all := concat (first .) ($selector.matchExpressions | default list) }}
{{- range $key, $value := $selector.matchLabels }}
{{- $all = append $all (dict "key" $key "operator" "In" "values" (list $value)) }}
{{- end }}
{{- /* This key is how istioctl turns a webhook off. */}}
{{- $all = append $all (dict "key" "istio.io/deactivated" "operator" "DoesNotExist") }}
{{- $possible := true }}
{{- range $needed := $all }}
{{- if has $needed.operator (list "In" "Exists") }}
{{- $values := $needed.values | default list }}
{{- range $other := $all }}
{{- if eq $other.key $needed.key }}
{{- $possible = and $possible (ne $other.operator "DoesNotExist") }}
{{- range $value := $values }}
{{- if and $other.values (ne (has $value $other.values) (eq $other.operator "In")) }}
{{- $values = without $values $value }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- $possible = and $possible (or (eq $needed.operator "Exists") (not (empty $values))) }}
{{- end }}
{{- end }}
{{- if $possible }}true{{ end }}
{{- end }}

{{/* The revision and the tags of a MutatingWebhookConfiguration, an istiod's or a Fairway's, as a JSON list. */}}
{{- define "fairway.namesOf" -}}
{{- $labels := .metadata.labels | default dict }}
{{- $tags := dig "metadata" "annotations" "fairway.io/revision-tags" "" . | splitList "," }}
{{- concat (list (get $labels "istio.io/rev") (get $labels "istio.io/tag")) $tags | compact | toJson }}
{{- end }}

{{/* Whether a pod may still answer for a webhook's Service, which may be nil. One outside the cluster is not seen. */}}
{{- define "fairway.hasPods" -}}
{{- $selector := and . (lookup "v1" "Service" .namespace .name | dig "spec" "selector" (dict)) }}
{{- if $selector }}
{{- range $pod := (lookup "v1" "Pod" .namespace "").items }}
{{- $selected := not (has $pod.status.phase (list "Succeeded" "Failed")) }}
{{- range $key, $value := $selector }}
{{- $selected = and $selected (eq $value (dig "metadata" "labels" $key "" $pod)) }}
{{- end }}
{{- if $selected }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}
