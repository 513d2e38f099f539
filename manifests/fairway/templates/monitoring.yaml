{{- $values := .Values.monitoring | default dict }}
{{- $labels := include "fairway.labels" (list . "fairway") | fromYaml | merge (dict) ($values.labels | default dict) }}
{{- if and $values.podMonitors (include "fairway.mayHave" (list . "monitoring.coreos.com/v1" "PodMonitor" .Release.Namespace "fairway")) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: fairway
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/part-of: fairway}
  podMetricsEndpoints:
    - port: http-monitoring
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: fairway-proxies
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  selector: {}
  namespaceSelector: {any: true}
  podMetricsEndpoints:
    # No container declares the agent's port, so the address is written here.
    - path: /stats/prometheus
      relabelings:
        - {action: keep, sourceLabels: [__meta_kubernetes_pod_container_name], regex: istio-proxy}
        - {action: drop, sourceLabels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape], regex: "false"}
        - {action: keep, sourceLabels: [__meta_kubernetes_pod_ip], regex: ".+"}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_ip], regex: "([^:]+)", replacement: "$1:15020", targetLabel: __address__}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_ip], regex: "(.*:.*)", replacement: "[$1]:15020", targetLabel: __address__}
{{- end }}
{{- if and $values.alerts (include "fairway.mayHave" (list . "monitoring.coreos.com/v1" "PrometheusRule" .Release.Namespace "fairway")) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: fairway
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if and $values.dashboard (include "fairway.mayHave" (list . "v1" "ConfigMap" .Release.Namespace "fairway-dashboard")) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: fairway-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict) $labels (dict "grafana_dashboard" "1") | toJson }}
data:
  fairway.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
