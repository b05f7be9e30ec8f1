{{- if .Values.admissionPolicy.enabled }}
{{ include "lastcall.policy" (list . "events") }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events]}
  {{- include "lastcall.caller" . | nindent 2 }}
  validations:
    {{- include "lastcall.ownNode" "(dyn(object).involvedObject.?kind.orValue('') == 'Node' ? dyn(object).involvedObject.name : variables.node)" | nindent 4 }}
---
{{ include "lastcall.binding" (list . "events") }}
{{- end }}
