# For `promtool test rules`. Beside each series that must fire is one that must not.
rule_files: [../../packaging/prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="s", instance="gone"}', values: 1x4 0x20}
      - {series: 'sharness_ready{job="s", instance="gone", role="kms"}', values: 1x4 stale}
      - {series: 'up{job="s", instance="restarted"}', values: 1x12 0 0 1x10}
      - {series: 'sharness_ready{job="s", instance="restarted", role="fs"}', values: 1x25}
      - {series: 'up{job="s", instance="another-program"}', values: 0x25}
    alert_rule_test:
      - {eval_time: 8m, alertname: SharnessRoleDown}
      - eval_time: 14m
        alertname: SharnessRoleDown
        exp_alerts:
          - exp_labels: {severity: critical, job: s, instance: gone}
            exp_annotations: {summary: The role at gone does not answer.}

  - interval: 1m
    input_series:
      - {series: 'sharness_certificate_expiry_timestamp_seconds{role="kms"}', values: 605100x10}
      - {series: 'sharness_certificate_expiry_timestamp_seconds{role="fs"}', values: 2592000x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: SharnessCertificateExpires}
      - eval_time: 6m
        alertname: SharnessCertificateExpires
        exp_alerts:
          - exp_labels: {severity: warning, role: kms}
            exp_annotations: {summary: The certificate of kms has less than a week left. Renew it.}

  - interval: 1m
    input_series:
      - {series: 'sharness_events_total{role="kms", event="reload", verdict="refuse"}', values: _x5 1x60 2x10}
      - {series: 'sharness_events_total{role="fs", event="reload", verdict="allow"}', values: 0+1x80}
    alert_rule_test:
      - eval_time: 6m
        alertname: SharnessReloadRefused
        exp_alerts: &refused
          - exp_labels: {severity: warning, role: kms, event: reload, verdict: refuse}
            exp_annotations: {summary: kms refused its new files and keeps the old ones. Its audit line says why.}
      - {eval_time: 50m, alertname: SharnessReloadRefused}
      - {eval_time: 70m, alertname: SharnessReloadRefused, exp_alerts: *refused}

  - interval: 1m
    input_series:
      - {series: 'sharness_events_total{role="kms", event="handshake", verdict="refuse"}', values: 0+12x20}
      # One run of sharness-check-edges.
      - {series: 'sharness_events_total{role="fs", event="handshake", verdict="refuse"}', values: 0x12 30x8}
    alert_rule_test:
      - eval_time: 15m
        alertname: SharnessHandshakesRefused
        exp_alerts:
          - exp_labels: {severity: warning, role: kms, event: handshake, verdict: refuse}
            exp_annotations: {summary: "kms keeps refusing connections: a caller has old keys, or no edge."}

  - interval: 1m
    input_series:
      - {series: 'sharness_upstream_duration_seconds_count{role="llm", upstream="outside"}', values: 0+20x20}
      - {series: 'sharness_upstream_errors_total{role="llm", upstream="outside", reason="429"}', values: 0+3x20}
      - {series: 'sharness_upstream_errors_total{role="llm", upstream="outside", reason="5xx"}', values: 0+3x20}
      - {series: 'sharness_upstream_duration_seconds_count{role="net", upstream="outside"}', values: 0+20x20}
      - {series: 'sharness_upstream_errors_total{role="net", upstream="outside", reason="5xx"}', values: 0+3x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: SharnessUpstreamErrors}
      - eval_time: 15m
        alertname: SharnessUpstreamErrors
        exp_alerts:
          - exp_labels: {severity: warning, role: llm, upstream: outside}
            exp_annotations: {summary: Over a fifth of the calls from llm to outside fail.}

  - interval: 1m
    input_series:
      - {series: 'sharness_upstream_duration_seconds_bucket{role="app", upstream="fs", le="1"}', values: 0+5x20}
      - {series: 'sharness_upstream_duration_seconds_bucket{role="app", upstream="fs", le="5"}', values: 0+10x20}
      - {series: 'sharness_upstream_duration_seconds_bucket{role="app", upstream="fs", le="+Inf"}', values: 0+10x20}
      - {series: 'sharness_upstream_duration_seconds_bucket{role="app", upstream="llm", le="1"}', values: 0+10x20}
      - {series: 'sharness_upstream_duration_seconds_bucket{role="app", upstream="llm", le="+Inf"}', values: 0+10x20}
      - {series: 'sharness_upstream_duration_seconds_bucket{role="llm", upstream="outside", le="5"}', values: 0+1x20}
      - {series: 'sharness_upstream_duration_seconds_bucket{role="llm", upstream="outside", le="+Inf"}', values: 0+9x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: SharnessSlowConnections
        exp_alerts:
          - exp_labels: {severity: warning, role: app, upstream: fs}
            exp_annotations: {summary: app often waits over a second to connect to fs.}
