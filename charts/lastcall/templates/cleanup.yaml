{{- /*
This runs once the release's own objects are deleted. An agent that is still
stopping has lost its role by then, so it cannot undo the Job's work.

kubectl knows no hooks, and would run the Job at install. So it is rendered only for
a tool that has asked the cluster for its kinds, as `helm install` and Argo CD do
and a plain `helm template` does not.
*/}}
{{- if and .Values.cleanup.enabled (not .Values.dryRun) (.Capabilities.APIVersions.Has "batch/v1/Job") }}
{{- $it := list . "cleanup" }}{{ $name := include "lastcall.name" $it }}{{ $role := include "lastcall.clusterWideName" $it }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  {{- include "lastcall.hook" $it | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  {{- include "lastcall.hook" $it | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, patch, delete]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}
  # To finish the drain of a machine that is about to go.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, services], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  {{- include "lastcall.hook" $it | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  {{- include "lastcall.hook" $it | nindent 2 }}
    helm.sh/hook-weight: "1"
    {{- /* Helm prints no notes at an uninstall. This shows the Job's log, which says what is left to remove. */}}
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
  namespace: {{ .Release.Namespace | quote }}
spec:
  backoffLimit: 3
  # Within Helm's own five minutes, so that Helm sees a failure and removes the role.
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels: {{- include "lastcall.labels" $it | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      # If it runs on a node that it drains, it then has the latest last call, and ends before that.
      terminationGracePeriodSeconds: 0
      {{- include "lastcall.podBasics" $it | nindent 6 }}
      containers:
        - name: cleanup
          {{- include "lastcall.containerBasics" $it | nindent 10 }}
          command: [/lastcall]
          args: [cleanup]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
{{- end }}

{{- define "lastcall.hook" -}}
labels: {{- include "lastcall.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}
