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

# Run only the Plugins with these labels, as in `team=metal`. Empty: all.
selector: ""
# Serve only these namespaces. Empty: all.
namespaces: []
# Run plugins that no TrustPolicy accepts.
allowUnsigned: false
logLevel: info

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
  # The host keeps its disk cache under 2Gi.
  sizeLimit: 3Gi

resources:
  requests: {cpu: 100m, memory: 256Mi}

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}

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
