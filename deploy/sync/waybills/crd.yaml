# Compatible with kube-applier's definition, to which it adds `status.conditions`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: waybills.kube-applier.io
spec:
  group: kube-applier.io
  scope: Namespaced
  names:
    kind: Waybill
    listKind: WaybillList
    plural: waybills
    singular: waybill
    shortNames: [wb, wbs]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Success, type: boolean, jsonPath: .status.lastRun.success}
        - {name: Reason, type: string, jsonPath: .status.lastRun.type}
        - {name: Commit, type: string, jsonPath: .status.lastRun.commit}
        - {name: Last Applied, type: date, jsonPath: .status.lastRun.finished}
        - {name: Auto Apply, type: boolean, priority: 10, jsonPath: .spec.autoApply}
        - {name: Dry Run, type: boolean, priority: 10, jsonPath: .spec.dryRun}
        - {name: Prune, type: boolean, priority: 10, jsonPath: .spec.prune}
        - {name: Run Interval, type: integer, priority: 10, jsonPath: .spec.runInterval}
        - {name: Repository Path, type: string, priority: 20, jsonPath: .spec.repositoryPath}
      schema:
        openAPIV3Schema:
          description: Asks for a directory of the repository to be applied in this namespace.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              default: {}
              properties:
                autoApply:
                  description: If false, only forced runs happen.
                  type: boolean
                  default: true
                delegateServiceAccountSecretRef:
                  description: The Secret in this namespace whose ServiceAccount token the runs use.
                  type: string
                  minLength: 1
                  default: kube-applier-delegate-token
                dryRun:
                  description: If true, runs only show what they would change.
                  type: boolean
                  default: false
                gitSSHSecretRef:
                  description: A Secret with ssh keys for remote bases, as `key_NAME`, and `known_hosts`.
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    namespace: {type: string}
                prune:
                  description: Whether objects that leave the directory are deleted.
                  type: boolean
                  default: true
                pruneBlacklist:
                  description: Kinds that are never pruned, as `group/version/Kind`.
                  type: array
                  items: {type: string}
                pruneClusterResources:
                  description: Whether cluster-scoped objects are pruned too.
                  type: boolean
                  default: false
                repositoryPath:
                  description: The directory to apply. The default is the name of the namespace.
                  type: string
                  pattern: '^[A-Za-z0-9._/-]*$'
                  maxLength: 4096
                  x-kubernetes-validations:
                    - rule: "!('/' + self + '/').contains('/../')"
                      message: the path must stay in the repository
                runInterval:
                  description: Seconds between scheduled runs. With 0 there are none.
                  type: integer
                  default: 3600
                runTimeout:
                  description: Seconds that a run may take, its wait for readiness included.
                  type: integer
                  default: 900
                serverSideApply:
                  description: Has no effect, since every apply is server-side.
                  type: boolean
                  default: false
                strongboxKeyringSecretRef:
                  description: Not supported. A Waybill that sets it fails, and says so.
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    namespace: {type: string}
            status:
              type: object
              properties:
                conditions:
                  description: "`Synced` holds once the objects are applied, and `Ready` once they are ready."
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
                lastRun:
                  type: object
                  nullable: true
                  required: [command, commit, errorMessage, finished, output, started, success, type]
                  properties:
                    command: {type: string}
                    commit: {type: string}
                    errorMessage: {type: string}
                    finished: {type: string, format: date-time}
                    output: {type: string}
                    started: {type: string, format: date-time}
                    success: {type: boolean}
                    type: {type: string, default: unknown}
