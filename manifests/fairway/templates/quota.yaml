{{- /* Some clusters, such as GKE's, admit the critical priority classes outside kube-system only where a quota names them. */}}
{{- if ne (toString .Values.priorityQuota) "false" }}
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "fairway.metadata" (list . (print (include "fairway.name" .) "-critical-pods")) | nindent 2 }}
spec:
  # Two for each node and a few more, in the largest cluster that Kubernetes supports.
  hard: {pods: "20000"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}
{{- end }}
