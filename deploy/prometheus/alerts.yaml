# docs/monitoring.md says what to do for each. KafgateDown expects the scrape job to be named kafgate.
groups:
  - name: kafgate
    rules:
      - alert: KafgateDown
        expr: up{job="kafgate"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "kafgate on {{ $labels.instance }} does not answer scrapes"
      - alert: KafgateClusterUnreachable
        expr: kafgate_cluster_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} reaches no broker of {{ $labels.cluster }}"
      - alert: KafgateBrokerUnreachable
        expr: kafgate_broker_up == 0 and on (instance, cluster) kafgate_cluster_up == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not reach broker {{ $labels.broker }} of {{ $labels.cluster }}"
      - alert: KafgateLoginRejected
        expr: kafgate_login_rejected == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The brokers of {{ $labels.cluster }} reject the login of kafgate on {{ $labels.instance }}"
      - alert: KafgatePortConflict
        expr: kafgate_port_conflicts > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A broker of {{ $labels.cluster }} has no port"
      - alert: KafgateRouteBarred
        expr: kafgate_barred_routes > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A broker of {{ $labels.cluster }} has an address that could reach another"
      - alert: KafgateSharedVipMode
        expr: kafgate_mode{mode="shared-vip"} == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} runs in shared-vip mode, which loses records"
      - alert: KafgateMisroutedProduces
        expr: sum by (instance, cluster) (rate(kafgate_produce_errors_total{error="NOT_LEADER_OR_FOLLOWER"}[2m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Produces keep reaching brokers of {{ $labels.cluster }} that do not lead their partition"
      - alert: KafgateProducerFenced
        expr: sum by (instance, cluster) (rate(kafgate_produce_errors_total{error=~"PRODUCER_FENCED|INVALID_PRODUCER_EPOCH"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Fenced producers keep writing to {{ $labels.cluster }}"
      # Failed logins and refusals have alerts of their own.
      - alert: KafgateSessionsFailing
        expr: sum by (instance, cluster, reason) (rate(kafgate_sessions_closed_total{reason!~"probe|client_closed|client_reset|broker_closed|idle|borrowed|reconfigured|drained|disconnected|client_login_failed", reason!~"not_allowed|client_denied|api_denied|certificate_.*|too_many_sessions_in_.*|too_many_new_sessions"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Sessions of {{ or $labels.cluster "a shared port" }} keep ending with {{ $labels.reason }}'
      - alert: KafgateClientLoginsFailing
        expr: sum by (instance, cluster) (increase(kafgate_sessions_closed_total{reason="client_login_failed"}[10m])) > 10
        labels: { severity: warning }
        annotations:
          summary: "More than 10 logins to {{ $labels.cluster }} have failed in 10 minutes"
      - alert: KafgateClientsRefused
        expr: sum by (instance, cluster, reason) (increase(kafgate_sessions_closed_total{reason=~"not_allowed|client_denied|api_denied|certificate_.*|too_many_sessions_in_.*|too_many_new_sessions"}[10m])) > 10
        labels: { severity: warning }
        annotations:
          summary: 'Clients of {{ or $labels.cluster "a shared port" }} are refused with {{ $labels.reason }}'
      - alert: KafgateEntryAtSessionLimit
        expr: kafgate_entry_sessions >= kafgate_entry_session_limit
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The client entry {{ $labels.entry }} of {{ $labels.cluster }} has all the sessions that it may"
      - alert: KafgateAuditRecordsLost
        expr: increase(kafgate_audit_lost_records_total[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} could not write records to its audit trail"
      # From three quarters on, kafgate slows the sessions that hold most.
      - alert: KafgateMemoryShort
        expr: kafgate_memory_used_bytes / kafgate_memory_budget_bytes > 0.75
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses over 75% of its memory budget"
      - alert: KafgateNearSessionLimit
        expr: sum by (instance) (kafgate_sessions) / max by (instance) (kafgate_session_limit) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} holds over 80% of the sessions that it may"
      - alert: KafgateCertificateExpiring
        expr: kafgate_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.cluster }} on the {{ $labels.leg }} leg expires within 14 days"
      - alert: KafgateCrlExpired
        expr: kafgate_crl_expiry_timestamp_seconds < time()
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A revocation list of {{ $labels.cluster }} is out of date, so newly revoked clients still get in"
      - alert: KafgateCertificateRefused
        expr: kafgate_certificate_refused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused the new TLS files of {{ $labels.cluster }} on the {{ $labels.leg }} leg"
      - alert: KafgateReloadRefused
        expr: kafgate_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused its config file, and runs on the one before"
