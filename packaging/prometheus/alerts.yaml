# Alert rules for deployed SHarness roles. Name this file under rule_files, and change the thresholds to suit.
groups:
  - name: sharness
    rules:
      - alert: SharnessRoleDown
        expr: up == 0 and on (job, instance) last_over_time(sharness_ready[1d])
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The role at {{ $labels.instance }} does not answer."}

      - alert: SharnessCertificateExpires
        expr: sharness_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: warning}
        annotations: {summary: "The certificate of {{ $labels.role }} has less than a week left. Renew it."}

      # The second half is for the first refusal, with which the series begins.
      - alert: SharnessReloadRefused
        expr: >-
          increase(sharness_events_total{event="reload", verdict="refuse"}[30m]) > 0
          or (sharness_events_total{event="reload", verdict="refuse"}
          unless sharness_events_total{event="reload", verdict="refuse"} offset 30m)
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.role }} refused its new files and keeps the old ones. Its audit line says why."}

      - alert: SharnessHandshakesRefused
        expr: rate(sharness_events_total{event="handshake", verdict="refuse"}[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.role }} keeps refusing connections: a caller has old keys, or no edge."}

      - alert: SharnessUpstreamErrors
        expr: >-
          sum without (reason) (rate(sharness_upstream_errors_total[5m]))
          / rate(sharness_upstream_duration_seconds_count[5m]) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over a fifth of the calls from {{ $labels.role }} to {{ $labels.upstream }} fail."}

      - alert: SharnessSlowConnections
        expr: histogram_quantile(0.95, rate(sharness_upstream_duration_seconds_bucket{upstream!="outside"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.role }} often waits over a second to connect to {{ $labels.upstream }}."}
