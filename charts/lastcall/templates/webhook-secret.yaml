{{- if .Values.webhook.url }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "lastcall.webhookSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lastcall.labels" (list . "webhook") | nindent 4 }}
data:
  {{- range $key, $value := pick .Values.webhook "url" "headers" "proxy" }}
  {{- if $value }}
  {{ $key }}: {{ b64enc $value | quote }}
  {{- end }}
  {{- end }}
{{- end }}
