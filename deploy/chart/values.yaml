image:
  # Build it from deploy/Containerfile and push it where your nodes can pull it.
  repository: localhost/pintle
  # Empty: the chart's appVersion. May end in @sha256:DIGEST.
  tag: ""
  pullPolicy: IfNotPresent
# For the host's image, as in a pod spec. Pull secrets for plugins are in rbac.pullSecrets.
imagePullSecrets: []

# One is the leader; the others are standbys, which serve lookups and webhooks too.
replicas: 2
leaseDuration: 15s
# Into how many shards the objects of Plugins with spec.sharding are divided, for the replicas to share. 0: none.
shards: 0

# Run only the Plugins with these labels, as in `team=metal`. Empty: all.
selector: ""
# Serve only these namespaces. Empty: all.
namespaces: []
# Run plugins that no TrustPolicy accepts.
allowUnsigned: false
logLevel: info
# Log a line for each write of a plugin, with field paths and no values.
logWrites: false

# Where plugins are pulled from instead, as in {ghcr.io: mirror.example:5000/ghcr}. "*" is every other registry.
registryMirrors: {}
# The pull Secret for Plugins that name none. The host is granted `get` on it.
pullSecret:
  name: ""
  # Empty: the release's.
  namespace: ""
# PEM roots for registries and plugins' requests. They replace the system's.
caBundle:
  # Name one of the two, in the release's namespace.
  configMap: ""
  secret: ""
  key: ca.crt

listen:
  # "::" on an IPv6 cluster.
  address: 0.0.0.0
  port: 8080

webhooks:
  # Serve and register plugins' admission and conversion webhooks, behind port 443 of the Service.
  enabled: false
  # The pod's port, on listen.address.
  port: 9443
  # A kubernetes.io/tls Secret in the release's namespace, for the name SERVICE.NAMESPACE.svc, such as cert-manager
  # keeps. Empty: the host makes and rotates its own certificates.
  certSecret: ""

crds:
  # Only one release in a cluster can own them. They are upgraded with it, and stay when it is uninstalled.
  install: true

serviceAccount:
  annotations: {}

rbac:
  # The host's role aggregates every ClusterRole whose label pintle.dev/aggregate-to-host has this value.
  aggregate: "true"
  # Secrets that Plugins name in spec.source.pullSecret, each as {namespace: ..., name: ...}.
  pullSecrets: []
  # Secrets that Plugins name in spec.settingsFrom, in the same form. `pintle scaffold --settings-from` also prints a Role for this.
  settingsSecrets: []
  # ServiceAccounts that Plugins may impersonate, in the same form. `pintle scaffold` also prints a Role for this.
  serviceAccounts: []

cache:
  # Of the emptyDir. The host keeps its disk cache under 2Gi.
  sizeLimit: 3Gi
  # Keep the cache in one claim that the replicas share, so that a new pod need not compile again.
  persistence:
    enabled: false
    # Empty: the chart makes a claim, and deletes it with the release.
    existingClaim: ""
    # Set it for an existing claim too. ReadWriteOnce keeps every replica on one node, with no PodDisruptionBudget.
    # With ReadWriteMany on NFS, the volume needs the mount option noexec.
    accessMode: ReadWriteOnce
    # Empty: the cluster's default.
    storageClass: ""
    size: 3Gi
    # The group that is given the volume.
    fsGroup: 65532

# Compiling a Go plugin takes another 1.2 to 1.7 GB of memory, for minutes. For those, request 1 CPU and 2560Mi or more.
resources:
  requests: {cpu: 100m, memory: 256Mi}

networkPolicy:
  enabled: false
  # Peers, as in a NetworkPolicy, that may reach listen.port, such as Prometheus. The replicas always may.
  httpFrom: []
  # Peers that may reach webhooks.port: the API server's addresses. Empty: all.
  webhooksFrom: []
  # Egress rules, which must cover DNS, the API server, registries and plugins' origins. Empty: no limit.
  egress: []

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's sidecar, with the label grafana_dashboard: "1".
grafanaDashboard:
  enabled: false
  # Empty: the release's.
  namespace: ""
  labels: {}
  annotations: {}

# More flags for `pintle run`.
extraArgs: []

# The rest are as in a pod spec.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
