{{- if and (contains "-gke" .Capabilities.KubeVersion.Version) (ne .Release.Namespace "kube-system") }}
# Outside kube-system, GKE admits a critical pod only under a quota that names its class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ include "lastcall.name" (list . "critical") }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lastcall.labels" (list . "quota") | nindent 4 }}
spec:
  hard:
    pods: 1M
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
{{- end }}
