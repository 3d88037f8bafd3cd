# A Prometheus rule file. The chart wraps it in a PrometheusRule.
groups:
  - name: pintle
    rules:
      - alert: PintleDown
        expr: absent(pintle_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Pintle host is being scraped.
      - alert: PintleHasNoLeader
        expr: max by (namespace, job) (pintle_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} holds its Lease, so no controller runs.
      - alert: PintleShardsUnowned
        expr: >-
          max by (namespace, job) (pintle_shards) > 0
          unless max by (namespace, job) (pintle_shards) <= count by (namespace, job) (pintle_shard_owned)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Some shards of {{ $labels.job }} have no replica, so their objects are not reconciled.
      - alert: PintlePluginNotReady
        expr: >-
          min by (namespace, job, plugin)
          (pintle_plugin_ready{reason!~"Suspended|AwaitingApproval|AwaitingPromotion|RollingOut"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Plugin {{ $labels.plugin }} is not ready. `pintle status` or the replica's log says why.
      - alert: PintleObjectsFailing
        expr: max by (namespace, job, plugin) (pintle_failing_objects) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Plugin {{ $labels.plugin }} fails on {{ $value }} of its objects.
            Its status.failing names some, and `pintle explain` says why.
      - alert: PintlePassesFailing
        expr: >-
          sum by (namespace, job, plugin) (rate(pintle_pass_errors_total[15m]))
          / sum by (namespace, job, plugin) (rate(pintle_passes_total[15m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the passes of plugin {{ $labels.plugin }} fail.'
      - alert: PintlePluginTrapping
        expr: sum by (namespace, job, plugin) (increase(pintle_pass_traps_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Plugin {{ $labels.plugin }} keeps panicking or reaching its limits.
      - alert: PintleWebhookFailing
        expr: sum by (namespace, job, plugin) (increase(pintle_webhook_requests_total{result="failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The webhooks of plugin {{ $labels.plugin }} keep failing, so API requests are refused or go unchecked.
      - alert: PintleQueueSlow
        expr: >-
          histogram_quantile(0.9,
          sum by (namespace, job, plugin, le) (rate(pintle_queue_wait_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Objects wait more than a minute for plugin {{ $labels.plugin }}.
      - alert: PintleWatchFailing
        expr: min by (namespace, job, resource, scope) (pintle_watch_healthy) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The watch on {{ $labels.resource }} is down, so plugins read stale objects.
