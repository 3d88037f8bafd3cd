apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: plugins.pintle.dev
spec:
  group: pintle.dev
  names:
    categories:
    - pintle
    kind: Plugin
    plural: plugins
    singular: plugin
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.active.kind
      name: Kind
      type: string
    - jsonPath: .status.active.version
      name: Version
      type: string
    - jsonPath: .status.active.revision
      name: Revision
      type: string
    - jsonPath: .status.active.signer
      name: Signer
      type: string
    - jsonPath: .status.failing.count
      name: Failing
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A controller that a Pintle host runs as a WebAssembly component.
        properties:
          spec:
            description: Where a plugin comes from, and what it may do.
            properties:
              allowPause:
                description: "Lets the annotation pintle.dev/paused: \"true\" on an object stop its passes."
                type: boolean
              controllers:
                description: "Runs only the controllers of these names. Omitted: all."
                items:
                  type: string
                nullable: true
                type: array
              limits:
                description: What the plugin may use.
                properties:
                  cache:
                    description: "Size as JSON of the objects that are cached for the plugin's watches. Past it, the plugin is stopped. Default: no limit."
                    nullable: true
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|k|M|G)?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be between 1Ki and 1024Gi
                      rule: "!quantity(string(self)).isLessThan(quantity('1Ki')) && !quantity(string(self)).isGreaterThan(quantity('1024Gi'))"
                  concurrency:
                    description: Passes at once, over all controllers. Default 16.
                    format: uint32
                    maximum: 256.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  lookup:
                    description: Size of an observer's lookup entries, up to 1Gi. Default 32Mi.
                    nullable: true
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|k|M|G)?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be between 0 and 1Gi
                      rule: "!quantity(string(self)).isLessThan(quantity('0')) && !quantity(string(self)).isGreaterThan(quantity('1Gi'))"
                  memory:
                    description: Memory of one pass, from 1Mi to 2Gi. Default 64Mi.
                    nullable: true
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|k|M|G)?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be between 1Mi and 2Gi
                      rule: "!quantity(string(self)).isLessThan(quantity('1Mi')) && !quantity(string(self)).isGreaterThan(quantity('2Gi'))"
                  state:
                    description: Size of the plugin's state, up to 1Gi. Default 4Mi.
                    nullable: true
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|k|M|G)?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be between 0 and 1Gi
                      rule: "!quantity(string(self)).isLessThan(quantity('0')) && !quantity(string(self)).isGreaterThan(quantity('1Gi'))"
                  timeout:
                    description: Wall-clock time of one pass, waiting included, from 100ms to 1h. Default 30s.
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be between 100ms and 1h
                      rule: duration(self) >= duration('100ms') && duration(self) <= duration('1h')
                  writesPerSecond:
                    description: Writes to clusters and HTTP requests, over all passes. Default 1000.
                    format: uint32
                    maximum: 1000000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
              logLevel:
                description: "The level of the log lines of and about this plugin. Omitted: the host's."
                enum:
                - debug
                - info
                - warn
                - error
                type: string
              permissions:
                default:
                  rules: []
                description: |-
                  The most that the plugin may do. It gets only the part that its manifest asks for, and does not start if
                  it asks for a rule that is not here.
                properties:
                  admission:
                    description: The requests that its admission webhooks may see, within `namespaces`.
                    items:
                      description: Requests that the plugin's admission webhooks may be asked about.
                      properties:
                        apiGroups:
                          description: API groups. "" is the core group and "*" is every group.
                          items:
                            type: string
                          type: array
                        mutating:
                          description: The plugin may change these requests, and not only refuse them.
                          type: boolean
                        operations:
                          description: CREATE, UPDATE, DELETE, CONNECT or "*".
                          items:
                            enum:
                            - CREATE
                            - UPDATE
                            - DELETE
                            - CONNECT
                            - "*"
                            type: string
                          type: array
                        resources:
                          description: "As in a webhook configuration: \"*\" is every resource, and \"*/*\" their subresources too."
                          items:
                            type: string
                          type: array
                      required:
                      - apiGroups
                      - operations
                      - resources
                      type: object
                    type: array
                  conversion:
                    description: The CustomResourceDefinitions whose objects it may convert, in every namespace.
                    items:
                      type: string
                    type: array
                  http:
                    description: Outbound HTTP.
                    nullable: true
                    properties:
                      allowUnverifiedTLS:
                        description: Lets the plugin turn certificate checks off.
                        type: boolean
                      origins:
                        default: []
                        description: >-
                          Such as https://api.example.com or https://*.example.com:5000. No port means
                          the scheme's default.
                        items:
                          pattern: ^https?://[^/?#@ ]+/?$
                          type: string
                        type: array
                    type: object
                  namespaceSelector:
                    description: |-
                      Limits them to the namespaces with these labels, and to `namespaces` too if that is set. Whoever can label a
                      namespace can make it join or leave.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          properties:
                            key:
                              description: The label's name.
                              type: string
                            operator:
                              description: In, NotIn, Exists or DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: For In and NotIn.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be there, with these values.
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give at least one label, or leave the field out for all namespaces
                      rule: >-
                        (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                        (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                  namespaces:
                    description: "Limits the rules on namespaced kinds. Omitted: every namespace that the host serves."
                    items:
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                  remoteClusters:
                    description: Other clusters, reached through kubeconfig Secrets that the plugin may get.
                    nullable: true
                    properties:
                      allowUnverifiedTLS:
                        description: Accepts kubeconfigs with insecure-skip-tls-verify.
                        type: boolean
                      origins:
                        default: []
                        description: The API servers that a kubeconfig may name, written as for http.
                        items:
                          pattern: ^https?://[^/?#@ ]+/?$
                          type: string
                        type: array
                      rules:
                        default: []
                        description: What the plugin may do there, as in a ClusterRole.
                        items:
                          description: A rule, as in a ClusterRole.
                          properties:
                            apiGroups:
                              description: API groups. "" is the core group and "*" is every group.
                              items:
                                type: string
                              type: array
                            resourceNames:
                              description: >-
                                If given, only objects of these names. Such a rule never allows list, watch,
                                deletecollection, or creating an object.
                              items:
                                type: string
                              type: array
                            resources:
                              description: Plural names, such as "secrets" or "deployments/status". "*" is every resource.
                              items:
                                type: string
                              type: array
                            verbs:
                              description: >-
                                Plugins use get, list, watch, create, update, patch, delete and
                                deletecollection.
                              items:
                                type: string
                              type: array
                          required:
                          - apiGroups
                          - resources
                          - verbs
                          type: object
                        type: array
                    type: object
                  rules:
                    default: []
                    description: >-
                      As in a ClusterRole. Rules on cluster-scoped kinds apply whatever `namespaces`
                      says.
                    items:
                      description: A rule, as in a ClusterRole.
                      properties:
                        apiGroups:
                          description: API groups. "" is the core group and "*" is every group.
                          items:
                            type: string
                          type: array
                        resourceNames:
                          description: >-
                            If given, only objects of these names. Such a rule never allows list, watch,
                            deletecollection, or creating an object.
                          items:
                            type: string
                          type: array
                        resources:
                          description: Plural names, such as "secrets" or "deployments/status". "*" is every resource.
                          items:
                            type: string
                          type: array
                        verbs:
                          description: >-
                            Plugins use get, list, watch, create, update, patch, delete and
                            deletecollection.
                          items:
                            type: string
                          type: array
                      required:
                      - apiGroups
                      - resources
                      - verbs
                      type: object
                    type: array
                  serviceAccount:
                    description: >-
                      The plugin's requests impersonate this ServiceAccount, so its RBAC applies as
                      well.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: The object's namespace.
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                type: object
              reuseInstances:
                description: >-
                  Keeps instances between calls, if the manifest allows it. One object's data can
                  then reach another's pass.
                type: boolean
              rollout:
                description: "How a new revision takes over. Omitted: at once. Going back to the previous revision is always at once."
                properties:
                  maxFailurePercent:
                    description: Roll back when it fails on more than this share of its objects. Default 5.
                    format: uint32
                    maximum: 100.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  preview:
                    description: >-
                      Dry-run it on every object, then wait until the annotation pintle.dev/approved
                      holds its revision.
                    type: boolean
                  previewHttp:
                    description: |-
                      HTTP requests that a preview or a shadow may really send, such as "GET *" or "POST */v3/auth/tokens". The pattern
                      is matched against the URL without its query.
                    items:
                      pattern: ^(\*|[A-Z]+) [!-~]+$
                      type: string
                    type: array
                  steps:
                    description: >-
                      Growing shares of the objects to try it on. After the last step it takes them
                      all.
                    items:
                      properties:
                        hold:
                          description: >-
                            The least time to stay at this step. It also lasts until each of its objects
                            has had a pass.
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        percent:
                          description: The share of objects, chosen by a hash of namespace and name.
                          format: uint32
                          maximum: 100.0
                          minimum: 1.0
                          type: integer
                        waitForPromotion:
                          description: "Instead of a hold: stay until `pintle promote`, or the annotation pintle.dev/promoted, ends the step."
                          type: boolean
                      required:
                      - percent
                      type: object
                      x-kubernetes-validations:
                      - message: "a step needs either hold or waitForPromotion: true"
                        rule: has(self.hold) != (has(self.waitForPromotion) && self.waitForPromotion)
                    maxItems: 100
                    type: array
                    x-kubernetes-validations:
                    - message: percents must not shrink
                      rule: self.map(step, step.percent).isSorted()
                type: object
              settings:
                description: >-
                  Free-form, and given to the plugin. A change makes a new revision. Copied to
                  status, so put secrets in settingsFrom.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              settingsFrom:
                description: >-
                  Settings whose values are in Secrets. A new value takes effect at once, and is
                  no new revision.
                items:
                  description: One setting that is a key of a Secret.
                  properties:
                    key:
                      description: The key in its data. The value must be UTF-8 text.
                      type: string
                    path:
                      description: The place in the settings that it fills, such as auth.token.
                      type: string
                    secret:
                      description: The Secret. The host reads it, so the plugin needs no right to it.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace.
                          type: string
                      required:
                      - name
                      - namespace
                      type: object
                  required:
                  - key
                  - path
                  - secret
                  type: object
                maxItems: 64
                type: array
              shadow:
                description: >-
                  Makes every pass a dry run beside the controller in charge. Status counts the
                  objects on which they disagree.
                type: boolean
              sharding:
                description: |-
                  Divides the objects among the replicas of a host that has --shards, by a hash of their namespace, or of their
                  namespace and name (key). Omitted: the leader has them all.
                enum:
                - namespace
                - key
                type: string
              shareKind:
                description: Lets this plugin reconcile the same objects as another that also sets it.
                type: boolean
              source:
                description: "Where the component is: either a file or an OCI reference."
                properties:
                  file:
                    description: >-
                      A path below the host's --plugin-dir. The plugin is swapped when the file
                      changes.
                    nullable: true
                    type: string
                  oci:
                    description: REGISTRY/REPOSITORY:TAG or @DIGEST. A tag is resolved once, when this changes.
                    nullable: true
                    type: string
                  pullSecret:
                    description: >-
                      A kubernetes.io/dockerconfigjson Secret for the registry. It is read again for
                      every pull.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: The object's namespace.
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either file or oci
                  rule: has(self.file) != has(self.oci)
              suspend:
                description: Stops passes and rollouts. Deletion guards go on.
                type: boolean
            required:
            - source
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the host has made of the spec. Only the host writes it.
            nullable: true
            properties:
              active:
                description: The revision that runs.
                nullable: true
                properties:
                  apiVersion:
                    description: >-
                      The apiVersion of the kind that it reconciles; with several controllers, of the
                      first.
                    type: string
                  controllers:
                    description: Its controllers, if its manifest names them.
                    items:
                      properties:
                        apiVersion:
                          description: The apiVersion of the kind that it reconciles.
                          type: string
                        kind:
                          description: The kind that it reconciles.
                          type: string
                        name:
                          description: What spec.controllers calls it.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    nullable: true
                    type: array
                  digest:
                    description: The digest of the file, or of the OCI manifest.
                    type: string
                  kind:
                    description: The kind that it reconciles; with several controllers, the first.
                    type: string
                  revision:
                    description: Identifies the digest and the settings together.
                    type: string
                  role:
                    description: controller or observer.
                    type: string
                  settings:
                    default: {}
                    description: The settings that it runs with.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  settingsFrom:
                    description: Those that come from Secrets.
                    items:
                      description: One setting that is a key of a Secret.
                      properties:
                        key:
                          description: The key in its data. The value must be UTF-8 text.
                          type: string
                        path:
                          description: The place in the settings that it fills, such as auth.token.
                          type: string
                        secret:
                          description: The Secret. The host reads it, so the plugin needs no right to it.
                          properties:
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace.
                              type: string
                          required:
                          - name
                          - namespace
                          type: object
                      required:
                      - key
                      - path
                      - secret
                      type: object
                    type: array
                  signer:
                    description: "Whose signatures were accepted: keys by their names in a TrustPolicy, keyless signers by their subjects."
                    type: string
                  source:
                    description: "Where the component is: either a file or an OCI reference."
                    properties:
                      file:
                        description: >-
                          A path below the host's --plugin-dir. The plugin is swapped when the file
                          changes.
                        nullable: true
                        type: string
                      oci:
                        description: REGISTRY/REPOSITORY:TAG or @DIGEST. A tag is resolved once, when this changes.
                        nullable: true
                        type: string
                      pullSecret:
                        description: >-
                          A kubernetes.io/dockerconfigjson Secret for the registry. It is read again for
                          every pull.
                        nullable: true
                        properties:
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace.
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give either file or oci
                      rule: has(self.file) != has(self.oci)
                  version:
                    description: The version that its manifest states.
                    type: string
                required:
                - apiVersion
                - digest
                - kind
                - revision
                - role
                - source
                - version
                type: object
              candidate:
                description: A revision that is being previewed or tried, or that was rolled back.
                nullable: true
                properties:
                  activeFigures:
                    default:
                      failures: 0
                      passes: 0
                      writes: 0
                    description: What the active revision has done in the same time.
                    properties:
                      failures:
                        default: 0
                        description: Passes that failed.
                        format: int64
                        type: integer
                      passes:
                        default: 0
                        description: Passes run.
                        format: int64
                        type: integer
                      writes:
                        default: 0
                        description: Writes to clusters.
                        format: int64
                        type: integer
                    type: object
                  apiVersion:
                    description: >-
                      The apiVersion of the kind that it reconciles; with several controllers, of the
                      first.
                    type: string
                  controllers:
                    description: Its controllers, if its manifest names them.
                    items:
                      properties:
                        apiVersion:
                          description: The apiVersion of the kind that it reconciles.
                          type: string
                        kind:
                          description: The kind that it reconciles.
                          type: string
                        name:
                          description: What spec.controllers calls it.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    nullable: true
                    type: array
                  digest:
                    description: The digest of the file, or of the OCI manifest.
                    type: string
                  failedBefore:
                    description: >-
                      How many of its objects were failing before it got them, and so do not count
                      against it.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  figures:
                    default:
                      failures: 0
                      passes: 0
                      writes: 0
                    description: What it has done since its first step.
                    properties:
                      failures:
                        default: 0
                        description: Passes that failed.
                        format: int64
                        type: integer
                      passes:
                        default: 0
                        description: Passes run.
                        format: int64
                        type: integer
                      writes:
                        default: 0
                        description: Writes to clusters.
                        format: int64
                        type: integer
                    type: object
                  kind:
                    description: The kind that it reconciles; with several controllers, the first.
                    type: string
                  percent:
                    description: That step's share of the objects.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  preview:
                    description: What its preview found.
                    nullable: true
                    properties:
                      changes:
                        default: 0
                        description: Objects that it would change.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      creates:
                        default: 0
                        description: Objects that it would create.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      deletes:
                        default: 0
                        description: Objects that it would delete.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      effects:
                        default: []
                        description: The commonest effects.
                        items:
                          properties:
                            action:
                              description: create, change or delete.
                              type: string
                            count:
                              description: How many objects.
                              format: uint32
                              minimum: 0.0
                              type: integer
                            kind:
                              description: The kind of the objects.
                              type: string
                            path:
                              description: The field, for a change.
                              type: string
                          required:
                          - action
                          - count
                          - kind
                          type: object
                        type: array
                      errors:
                        default: 0
                        description: Passes that failed.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      incomplete:
                        default: 0
                        description: >-
                          Passes cut short by an HTTP request that a preview may not send. What they
                          would go on to do is unknown.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      passes:
                        default: 0
                        description: Passes run, one for each key.
                        format: uint32
                        minimum: 0.0
                        type: integer
                    type: object
                  revision:
                    description: Identifies the digest and the settings together.
                    type: string
                  role:
                    description: controller or observer.
                    type: string
                  rolledBack:
                    description: Present if it was rolled back. It is tried again when the spec changes.
                    nullable: true
                    properties:
                      generation:
                        description: The generation of the spec that was rolled back.
                        format: int64
                        type: integer
                      message:
                        description: Why.
                        type: string
                    required:
                    - generation
                    - message
                    type: object
                  settings:
                    default: {}
                    description: The settings that it runs with.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  settingsFrom:
                    description: Those that come from Secrets.
                    items:
                      description: One setting that is a key of a Secret.
                      properties:
                        key:
                          description: The key in its data. The value must be UTF-8 text.
                          type: string
                        path:
                          description: The place in the settings that it fills, such as auth.token.
                          type: string
                        secret:
                          description: The Secret. The host reads it, so the plugin needs no right to it.
                          properties:
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace.
                              type: string
                          required:
                          - name
                          - namespace
                          type: object
                      required:
                      - key
                      - path
                      - secret
                      type: object
                    type: array
                  signer:
                    description: "Whose signatures were accepted: keys by their names in a TrustPolicy, keyless signers by their subjects."
                    type: string
                  source:
                    description: "Where the component is: either a file or an OCI reference."
                    properties:
                      file:
                        description: >-
                          A path below the host's --plugin-dir. The plugin is swapped when the file
                          changes.
                        nullable: true
                        type: string
                      oci:
                        description: REGISTRY/REPOSITORY:TAG or @DIGEST. A tag is resolved once, when this changes.
                        nullable: true
                        type: string
                      pullSecret:
                        description: >-
                          A kubernetes.io/dockerconfigjson Secret for the registry. It is read again for
                          every pull.
                        nullable: true
                        properties:
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace.
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give either file or oci
                      rule: has(self.file) != has(self.oci)
                  step:
                    description: The step that it is at, from 1. Omitted before the first.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  stepStartedAt:
                    description: When that step began.
                    nullable: true
                    type: string
                  version:
                    description: The version that its manifest states.
                    type: string
                required:
                - apiVersion
                - digest
                - kind
                - revision
                - role
                - source
                - version
                type: object
              conditions:
                default: []
                description: Ready, and Reconciling and Stalled as kstatus defines them.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    observedGeneration:
                      default: 0
                      description: The generation that this condition is about.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: Ready, Reconciling or Stalled.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failing:
                description: The objects whose last pass failed. `pintle explain` says why.
                nullable: true
                properties:
                  count:
                    default: 0
                    description: How many there are.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  objects:
                    default: []
                    description: The first few, by kind and name.
                    items:
                      properties:
                        kind:
                          description: The object's kind.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: Omitted for a cluster-scoped object.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                type: object
              guards:
                description: >-
                  Finalizers that the host keeps on other objects for this plugin, and must
                  remove in the end.
                items:
                  properties:
                    apiVersion:
                      description: The apiVersion of the guarded kind.
                      type: string
                    finalizer:
                      description: The finalizer on its objects.
                      type: string
                    kind:
                      description: The guarded kind.
                      type: string
                    namespace:
                      description: "Where those objects are. Omitted: anywhere."
                      type: string
                  required:
                  - apiVersion
                  - finalizer
                  - kind
                  type: object
                type: array
              host:
                description: How to tell whether the host that wrote this status is still there.
                nullable: true
                properties:
                  address:
                    description: Where it serves /explain.
                    nullable: true
                    type: string
                  lease:
                    description: "With leader election: the host's Lease."
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: The object's namespace.
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  seenAt:
                    description: "Without leader election: a time that the host renews every 20 seconds."
                    nullable: true
                    type: string
                type: object
              observedGeneration:
                default: 0
                description: The generation that this status is about; -1 until a host has seen the Plugin.
                format: int64
                type: integer
              previous:
                description: The revision that ran before, or that had to be stopped.
                nullable: true
                properties:
                  apiVersion:
                    description: >-
                      The apiVersion of the kind that it reconciles; with several controllers, of the
                      first.
                    type: string
                  controllers:
                    description: Its controllers, if its manifest names them.
                    items:
                      properties:
                        apiVersion:
                          description: The apiVersion of the kind that it reconciles.
                          type: string
                        kind:
                          description: The kind that it reconciles.
                          type: string
                        name:
                          description: What spec.controllers calls it.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    nullable: true
                    type: array
                  digest:
                    description: The digest of the file, or of the OCI manifest.
                    type: string
                  kind:
                    description: The kind that it reconciles; with several controllers, the first.
                    type: string
                  revision:
                    description: Identifies the digest and the settings together.
                    type: string
                  role:
                    description: controller or observer.
                    type: string
                  settings:
                    default: {}
                    description: The settings that it runs with.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  settingsFrom:
                    description: Those that come from Secrets.
                    items:
                      description: One setting that is a key of a Secret.
                      properties:
                        key:
                          description: The key in its data. The value must be UTF-8 text.
                          type: string
                        path:
                          description: The place in the settings that it fills, such as auth.token.
                          type: string
                        secret:
                          description: The Secret. The host reads it, so the plugin needs no right to it.
                          properties:
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace.
                              type: string
                          required:
                          - name
                          - namespace
                          type: object
                      required:
                      - key
                      - path
                      - secret
                      type: object
                    type: array
                  signer:
                    description: "Whose signatures were accepted: keys by their names in a TrustPolicy, keyless signers by their subjects."
                    type: string
                  source:
                    description: "Where the component is: either a file or an OCI reference."
                    properties:
                      file:
                        description: >-
                          A path below the host's --plugin-dir. The plugin is swapped when the file
                          changes.
                        nullable: true
                        type: string
                      oci:
                        description: REGISTRY/REPOSITORY:TAG or @DIGEST. A tag is resolved once, when this changes.
                        nullable: true
                        type: string
                      pullSecret:
                        description: >-
                          A kubernetes.io/dockerconfigjson Secret for the registry. It is read again for
                          every pull.
                        nullable: true
                        properties:
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace.
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give either file or oci
                      rule: has(self.file) != has(self.oci)
                  version:
                    description: The version that its manifest states.
                    type: string
                required:
                - apiVersion
                - digest
                - kind
                - revision
                - role
                - source
                - version
                type: object
              rolledBack:
                description: >-
                  The latest revisions to be rolled back. None of them takes over without passing
                  the rollout's steps.
                items:
                  type: string
                type: array
              shadow:
                description: How a shadow's dry runs compare with what the controller in charge has stored.
                nullable: true
                properties:
                  agreeing:
                    default: 0
                    description: Objects for which it would write nothing.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  disagreeing:
                    default: 0
                    description: Objects that have settled, and for which it would still write something.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  incomplete:
                    default: 0
                    description: >-
                      Objects whose pass failed, or was cut short by an HTTP request that it may not
                      send, before any write.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  objects:
                    default: []
                    description: The first of those on which it disagrees, by kind and name.
                    items:
                      properties:
                        kind:
                          description: The object's kind.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: Omitted for a cluster-scoped object.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  unsettled:
                    default: 0
                    description: Objects for which it would write something, but which may still be changing.
                    format: uint32
                    minimum: 0.0
                    type: integer
                type: object
              sharding:
                description: How the host's replicas share the plugin's objects.
                nullable: true
                properties:
                  by:
                    description: >-
                      What is hashed. Omitted while every replica stops its passes, so that this can
                      change.
                    enum:
                    - namespace
                    - key
                    - null
                    nullable: true
                    type: string
                  canary:
                    description: Whether the replicas are to give the candidate its share.
                    type: boolean
                  replicas:
                    description: The replicas that have shards.
                    items:
                      properties:
                        name:
                          description: As in the holderIdentity of its shards' Leases. It starts with the pod's name.
                          type: string
                        shards:
                          description: How many shards it has.
                          format: uint32
                          minimum: 0.0
                          type: integer
                      required:
                      - name
                      - shards
                      type: object
                    type: array
                  shards:
                    default: 0
                    description: How many shards there are.
                    format: uint32
                    minimum: 0.0
                    type: integer
                type: object
              webhooks:
                description: What the host has registered with the API server for this plugin.
                properties:
                  conversion:
                    description: The CustomResourceDefinitions that it converts.
                    items:
                      type: string
                    type: array
                  converter:
                    description: >-
                      A revision that is not active yet, and converts the versions that the active
                      one lacks.
                    nullable: true
                    properties:
                      apiVersion:
                        description: >-
                          The apiVersion of the kind that it reconciles; with several controllers, of the
                          first.
                        type: string
                      controllers:
                        description: Its controllers, if its manifest names them.
                        items:
                          properties:
                            apiVersion:
                              description: The apiVersion of the kind that it reconciles.
                              type: string
                            kind:
                              description: The kind that it reconciles.
                              type: string
                            name:
                              description: What spec.controllers calls it.
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          type: object
                        nullable: true
                        type: array
                      digest:
                        description: The digest of the file, or of the OCI manifest.
                        type: string
                      kind:
                        description: The kind that it reconciles; with several controllers, the first.
                        type: string
                      revision:
                        description: Identifies the digest and the settings together.
                        type: string
                      role:
                        description: controller or observer.
                        type: string
                      settings:
                        default: {}
                        description: The settings that it runs with.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      settingsFrom:
                        description: Those that come from Secrets.
                        items:
                          description: One setting that is a key of a Secret.
                          properties:
                            key:
                              description: The key in its data. The value must be UTF-8 text.
                              type: string
                            path:
                              description: The place in the settings that it fills, such as auth.token.
                              type: string
                            secret:
                              description: The Secret. The host reads it, so the plugin needs no right to it.
                              properties:
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: The object's namespace.
                                  type: string
                              required:
                              - name
                              - namespace
                              type: object
                          required:
                          - key
                          - path
                          - secret
                          type: object
                        type: array
                      signer:
                        description: "Whose signatures were accepted: keys by their names in a TrustPolicy, keyless signers by their subjects."
                        type: string
                      source:
                        description: "Where the component is: either a file or an OCI reference."
                        properties:
                          file:
                            description: >-
                              A path below the host's --plugin-dir. The plugin is swapped when the file
                              changes.
                            nullable: true
                            type: string
                          oci:
                            description: REGISTRY/REPOSITORY:TAG or @DIGEST. A tag is resolved once, when this changes.
                            nullable: true
                            type: string
                          pullSecret:
                            description: >-
                              A kubernetes.io/dockerconfigjson Secret for the registry. It is read again for
                              every pull.
                            nullable: true
                            properties:
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace.
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: give either file or oci
                          rule: has(self.file) != has(self.oci)
                      version:
                        description: The version that its manifest states.
                        type: string
                    required:
                    - apiVersion
                    - digest
                    - kind
                    - revision
                    - role
                    - source
                    - version
                    type: object
                  mutating:
                    description: The names of its mutating webhooks.
                    items:
                      type: string
                    type: array
                  revision:
                    description: The revision whose admission webhooks are registered.
                    type: string
                  validating:
                    description: The names of its validating webhooks.
                    items:
                      type: string
                    type: array
                type: object
            type: object
        required:
        - spec
        title: Plugin
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: trustpolicies.pintle.dev
spec:
  group: pintle.dev
  names:
    categories:
    - pintle
    kind: TrustPolicy
    plural: trustpolicies
    singular: trustpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.match
      name: Match
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Says whose signatures a Pintle host accepts, and for which plugins.
        properties:
          spec:
            description: >-
              Whose signatures let a plugin run. A plugin runs if any policy that matches it
              is satisfied.
            properties:
              keyless:
                description: Signers that a Sigstore certificate authority vouches for.
                items:
                  properties:
                    issuer:
                      description: The OIDC issuer, exactly.
                      minLength: 1
                      type: string
                    subjectPattern:
                      description: The certificate's whole URI or e-mail address. A * stands for any text.
                      minLength: 1
                      type: string
                  required:
                  - issuer
                  - subjectPattern
                  type: object
                type: array
              keys:
                description: Signers that hold a key.
                items:
                  properties:
                    name:
                      description: What a Plugin's status calls this signer.
                      maxLength: 253
                      minLength: 1
                      type: string
                    pem:
                      description: An ECDSA, RSA or Ed25519 public key, as in cosign.pub.
                      type: string
                  required:
                  - name
                  - pem
                  type: object
                type: array
              match:
                description: >-
                  Patterns for REGISTRY/REPOSITORY, with no tag, or for file:NAME. A * stands for
                  any text, slashes included.
                items:
                  type: string
                minItems: 1
                type: array
              threshold:
                description: >-
                  How many entries of keys and keyless must have signed, each being a different
                  signer. Default 1.
                format: uint32
                minimum: 1.0
                nullable: true
                type: integer
              trustedRoot:
                description: "The text of a Sigstore trusted_root.json, for keyless. Default: the public instance's, as built into the host."
                nullable: true
                type: string
            required:
            - match
            type: object
          status:
            description: What a host that requires signatures has made of the spec.
            nullable: true
            properties:
              conditions:
                default: []
                description: >-
                  Ready, which is False if any part of the policy can have no effect. The other
                  parts stay in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    observedGeneration:
                      default: 0
                      description: The generation that this condition is about.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: Ready, Reconciling or Stalled.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: 0
                description: The generation that this status is about.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: TrustPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
