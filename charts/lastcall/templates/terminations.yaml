{{- /*
The CRD is a template, because Helm never upgrades what is in crds/.

Each object keeps unknown fields, so that a newer release loses nothing under an older one's CRD.
It has none of the release's labels, so that nothing that deletes by them takes the history along.
*/}}
{{- if include "lastcall.ownsCRD" (list . "terminations.lastcall.io") }}
{{- $object := "type: object\nx-kubernetes-preserve-unknown-fields: true" }}
{{- $time := "type: string, format: date-time" }}
{{- $period := printf "type: object, properties: {start: {%s}, end: {%s}}" $time $time }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: terminations.lastcall.io
  labels:
    app.kubernetes.io/name: lastcall
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: lastcall.io
  scope: Cluster
  names: {kind: Termination, listKind: TerminationList, plural: terminations, singular: termination}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Notice, type: string, jsonPath: .spec.notice.kind}
        - {name: Pool, type: string, jsonPath: .spec.machine.pool}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Harm, type: string, jsonPath: .status.harm.summary}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Node, type: string, jsonPath: .spec.node, priority: 1}
        - {name: Zone, type: string, jsonPath: .spec.machine.zone, priority: 1}
        - {name: Type, type: string, jsonPath: .spec.machine.type, priority: 1}
        - {name: Deadline, type: string, jsonPath: .spec.notice.deadline, priority: 1}
        - {name: Waiting for, type: string, jsonPath: .status.waitingFor, priority: 1}
      schema:
        openAPIV3Schema:
          description: The account of one drain of one node. It outlives the Node, and no drain depends on it.
          type: object
          required: [spec]
          properties:
            spec:
              description: What was announced, and for which machine.
              {{- $object | nindent 14 }}
              required: [node]
              properties:
                node: {type: string}
                nodeUID: {type: string}
                bootID: {type: string, description: The node's boot ID when the drain began.}
                machine:
                  {{- $object | nindent 18 }}
                  properties:
                    pool: {type: string}
                    zone: {type: string}
                    type: {type: string}
                    instance: {type: string}
                notice:
                  description: The notice that the drain ran by.
                  {{- $object | nindent 18 }}
                  properties:
                    kind: {type: string}
                    id: {type: string}
                    detail: {type: string}
                    time: { {{ $time }}, description: When it was given or first seen.}
                    deadline: { {{ $time }} }
            status:
              description: What happened.
              {{- $object | nindent 14 }}
              properties:
                phase: {type: string, description: The latest of the phases.}
                phases:
                  type: array
                  items:
                    {{- $object | nindent 20 }}
                    properties:
                      name: {type: string}
                      time: { {{ $time }} }
                      estimated: {type: boolean, description: The cloud did not say when the machine went.}
                drainer: {type: string, description: The process that last wrote this.}
                waitingFor: {type: string, description: What a drain that is under way waits for.}
                blocked: {type: boolean, description: The drain has waited for longer than --max-wait.}
                observed: { {{ $time }}, description: The time as of which this was written.}
                gaps:
                  description: The periods between two drainers. They were worked out from the pods' own timestamps.
                  type: array
                  items: { {{ $period }} }
                closed: { {{ $time }}, description: When nothing more was left to follow.}
                harm:
                  description: The sum of what the drain let through.
                  {{- $object | nindent 18 }}
                  properties:
                    summary: {type: string}
                    outageSeconds: {type: number, description: The time in which workloads had no Ready pod.}
                    lostReplicaSeconds: {type: number, description: The missing Ready replicas summed over time.}
                    podsKilled: {type: integer, description: The pods that were killed at the end of their grace period.}
                    podsDied: {type: integer, description: The pods that died with the machine.}
                    budgetsBypassed: {type: integer, description: The pods that were deleted despite a PodDisruptionBudget.}
                workloads:
                  description: Each workload that had a pod to move. The worst harmed is first.
                  type: array
                  items:
                    {{- $object | nindent 20 }}
                    properties:
                      namespace: {type: string}
                      kind: {type: string}
                      name: {type: string}
                      apiVersion: {type: string}
                      uid: {type: string}
                      replicas: {type: integer}
                      outageSeconds: {type: number}
                      outages:
                        type: array
                        items: { {{ $period }} }
                      lostReplicaSeconds: {type: number}
                      recovered: { {{ $time }}, description: When it last had its replicas back.}
                pods:
                  description: The timeline of each pod that the drain had to move.
                  type: array
                  items:
                    {{- $object | nindent 20 }}
                    properties:
                      namespace: {type: string}
                      name: {type: string}
                      uid: {type: string}
                      workload: {type: string}
                      outcome: {type: string, description: "How it was asked to leave: evicted, bypassed, removed, left or remains."}
                      fate: {type: string, description: "How its containers ended: stopped, killed, died or unknown."}
                      waited: {type: string, description: The last rule that held it.}
                      detail: {type: string}
                      budget: {type: string}
                      graceSeconds: {type: integer, description: The grace period that it got.}
                      ownGraceSeconds: {type: integer, description: The grace period that it asks for.}
                      ready: {type: boolean, description: It was still serving.}
                      missing: { {{ $period }}, description: The time for which its workload was a Ready replica short.}
                      detached: { {{ $time }}, description: When its replacement was asked for.}
                      servingBefore: {type: integer, description: "How many of its workload's pods served then, if that was fewer than wanted."}
                      replaced: { {{ $time }}, description: When its replacement became Ready.}
                      asked: { {{ $time }}, description: When it was evicted or deleted.}
                      withdrawn: { {{ $time }}, description: When it was seen terminating.}
                      gone: { {{ $time }}, description: When its containers ended.}
                omittedWorkloads: {type: integer, description: The workloads that did not fit. The harm includes them.}
                omittedPods: {type: integer, description: The pods that did not fit. The harm includes them.}
{{- end }}
