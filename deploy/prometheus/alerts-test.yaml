# promtool test rules alerts-test.yaml
# Each fault begins after ten minutes: the alert is silent before it, and fires by the end.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="kafgate", instance="a"}'
        values: 1x10 0x30
    alert_rule_test:
      - { alertname: KafgateDown, eval_time: 10m }
      - alertname: KafgateDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, job: kafgate }
            exp_annotations: { summary: "kafgate on a does not answer scrapes" }
  - interval: 1m
    input_series:
      - series: 'kafgate_cluster_up{instance="a", cluster="orders"}'
        values: 1x10 0x30
    alert_rule_test:
      - { alertname: KafgateClusterUnreachable, eval_time: 10m }
      - alertname: KafgateClusterUnreachable
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, cluster: orders }
            exp_annotations: { summary: "a reaches no broker of orders" }
  - interval: 1m
    input_series:
      - series: 'kafgate_broker_up{instance="a", cluster="orders", broker="2"}'
        values: 1x10 0x30
      - series: 'kafgate_cluster_up{instance="a", cluster="orders"}'
        values: 1x40
    alert_rule_test:
      - { alertname: KafgateBrokerUnreachable, eval_time: 10m }
      - alertname: KafgateBrokerUnreachable
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cluster: orders, broker: "2" }
            exp_annotations: { summary: "a does not reach broker 2 of orders" }
  - interval: 1m
    input_series:
      - series: 'kafgate_login_rejected{instance="a", cluster="orders"}'
        values: 0x10 1x30
      # A rejection that ends within two minutes, as while a password is rotated.
      - series: 'kafgate_login_rejected{instance="a", cluster="billing"}'
        values: 0x33 1 1 0x5
    alert_rule_test:
      - { alertname: KafgateLoginRejected, eval_time: 10m }
      - alertname: KafgateLoginRejected
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, cluster: orders }
            exp_annotations: { summary: "The brokers of orders reject the login of kafgate on a" }
  - interval: 1m
    input_series:
      - series: 'kafgate_port_conflicts{instance="a", cluster="orders"}'
        values: 0x10 1x30
    alert_rule_test:
      - { alertname: KafgatePortConflict, eval_time: 10m }
      - alertname: KafgatePortConflict
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, cluster: orders }
            exp_annotations: { summary: "A broker of orders has no port" }
  - interval: 1m
    input_series:
      - series: 'kafgate_barred_routes{instance="a", cluster="orders"}'
        values: 0x10 2x30
    alert_rule_test:
      - { alertname: KafgateRouteBarred, eval_time: 10m }
      - alertname: KafgateRouteBarred
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, cluster: orders }
            exp_annotations: { summary: "A broker of orders has an address that could reach another" }
  - interval: 1m
    input_series:
      - series: 'kafgate_mode{instance="a", cluster="orders", mode="shared-vip"}'
        values: _x10 1x30
      - series: 'kafgate_mode{instance="a", cluster="billing", mode="per-broker"}'
        values: 1x40
    alert_rule_test:
      - { alertname: KafgateSharedVipMode, eval_time: 10m }
      - alertname: KafgateSharedVipMode
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, cluster: orders, mode: shared-vip }
            exp_annotations: { summary: "orders runs in shared-vip mode, which loses records" }
  - interval: 1m
    input_series:
      - series: 'kafgate_produce_errors_total{instance="a", cluster="orders", broker="1", error="NOT_LEADER_OR_FOLLOWER"}'
        values: 0 50x9 50+60x30
    alert_rule_test:
      - { alertname: KafgateMisroutedProduces, eval_time: 10m }
      - alertname: KafgateMisroutedProduces
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cluster: orders }
            exp_annotations: { summary: "Produces keep reaching brokers of orders that do not lead their partition" }
  - interval: 1m
    input_series:
      - series: 'kafgate_produce_errors_total{instance="a", cluster="orders", broker="1", error="INVALID_PRODUCER_EPOCH"}'
        values: 0x10 1+1x30
    alert_rule_test:
      - { alertname: KafgateProducerFenced, eval_time: 10m }
      - alertname: KafgateProducerFenced
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cluster: orders }
            exp_annotations: { summary: "Fenced producers keep writing to orders" }
  - interval: 1m
    input_series:
      - series: 'kafgate_sessions_closed_total{instance="a", cluster="orders", broker="1", reason="client_tls"}'
        values: 0x10 60+60x30
      - series: 'kafgate_sessions_closed_total{instance="a", cluster="orders", broker="1", reason="probe"}'
        values: 0+600x40
    alert_rule_test:
      - { alertname: KafgateSessionsFailing, eval_time: 10m }
      - alertname: KafgateSessionsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cluster: orders, reason: client_tls }
            exp_annotations: { summary: "Sessions of orders keep ending with client_tls" }
  - interval: 1m
    input_series:
      - series: 'kafgate_sessions{instance="a", cluster="orders", broker="1"}'
        values: 100x10 900x30
      - series: 'kafgate_session_limit{instance="a"}'
        values: 1000x40
    alert_rule_test:
      - { alertname: KafgateNearSessionLimit, eval_time: 10m }
      - alertname: KafgateNearSessionLimit
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "a holds over 80% of the sessions that it may" }
  - interval: 1m
    input_series:
      - series: 'kafgate_certificate_expiry_timestamp_seconds{instance="a", cluster="orders", leg="client"}'
        values: 1210260x40
    alert_rule_test:
      - { alertname: KafgateCertificateExpiring, eval_time: 10m }
      - alertname: KafgateCertificateExpiring
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cluster: orders, leg: client }
            exp_annotations: { summary: "The certificate of orders on the client leg expires within 14 days" }
  - interval: 1m
    input_series:
      - series: 'kafgate_crl_expiry_timestamp_seconds{instance="a", cluster="orders"}'
        values: 660x40
    alert_rule_test:
      - { alertname: KafgateCrlExpired, eval_time: 10m }
      - alertname: KafgateCrlExpired
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cluster: orders }
            exp_annotations: { summary: "A revocation list of orders is out of date, so newly revoked clients still get in" }
  - interval: 1m
    input_series:
      - series: 'kafgate_last_reload_successful{instance="a"}'
        values: 1x10 0x30
    alert_rule_test:
      - { alertname: KafgateReloadRefused, eval_time: 10m }
      - alertname: KafgateReloadRefused
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "a refused its config file, and runs on the one before" }
  - interval: 1m
    input_series:
      - series: 'kafgate_certificate_refused{instance="a", cluster="orders", leg="client"}'
        values: 0x10 1x30
      - series: 'kafgate_sessions_closed_total{instance="a", broker="none", reason="unknown_name"}'
        values: 0x10 0+60x30
    alert_rule_test:
      - { alertname: KafgateCertificateRefused, eval_time: 10m }
      - alertname: KafgateCertificateRefused
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cluster: orders, leg: client }
            exp_annotations: { summary: "a refused the new TLS files of orders on the client leg" }
      - alertname: KafgateSessionsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, reason: unknown_name }
            exp_annotations: { summary: "Sessions of a shared port keep ending with unknown_name" }
  - interval: 1m
    input_series:
      - series: 'kafgate_sessions_closed_total{instance="a", cluster="orders", broker="1", reason="client_login_failed"}'
        values: 0x10 60+60x30
      # A mistyped password.
      - series: 'kafgate_sessions_closed_total{instance="a", cluster="billing", broker="1", reason="client_login_failed"}'
        values: 0x30 3x10
      - series: 'kafgate_sessions_closed_total{instance="a", cluster="orders", broker="1", reason="client_denied"}'
        values: 0x10 60+60x30
      - series: 'kafgate_sessions_closed_total{instance="a", cluster="orders", broker="1", reason="certificate_revoked"}'
        values: 0x30 50x10
      - series: 'kafgate_sessions_closed_total{instance="a", cluster="orders", broker="1", reason="disconnected"}'
        values: 0x10 60+60x30
    alert_rule_test:
      - { alertname: KafgateClientLoginsFailing, eval_time: 10m }
      - { alertname: KafgateClientsRefused, eval_time: 10m }
      - { alertname: KafgateSessionsFailing, eval_time: 35m }
      - alertname: KafgateClientLoginsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cluster: orders }
            exp_annotations: { summary: "More than 10 logins to orders have failed in 10 minutes" }
      - alertname: KafgateClientsRefused
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cluster: orders, reason: client_denied }
            exp_annotations: { summary: "Clients of orders are refused with client_denied" }
          - exp_labels: { severity: warning, instance: a, cluster: orders, reason: certificate_revoked }
            exp_annotations: { summary: "Clients of orders are refused with certificate_revoked" }
  - interval: 1m
    input_series:
      - series: 'kafgate_entry_sessions{instance="a", cluster="orders", entry="billing"}'
        values: 499x10 500x30
      - series: 'kafgate_entry_session_limit{instance="a", cluster="orders", entry="billing"}'
        values: 500x40
      - series: 'kafgate_entry_sessions{instance="a", cluster="orders", entry="unlimited"}'
        values: 900x40
    alert_rule_test:
      - { alertname: KafgateEntryAtSessionLimit, eval_time: 10m }
      - alertname: KafgateEntryAtSessionLimit
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, cluster: orders, entry: billing }
            exp_annotations: { summary: "The client entry billing of orders has all the sessions that it may" }
  - interval: 1m
    input_series:
      - series: 'kafgate_audit_lost_records_total{instance="a"}'
        values: 0x30 1x10
    alert_rule_test:
      - { alertname: KafgateAuditRecordsLost, eval_time: 10m }
      - alertname: KafgateAuditRecordsLost
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a could not write records to its audit trail" }
  - interval: 1m
    input_series:
      - series: 'kafgate_memory_used_bytes{instance="a"}'
        values: 700x10 800x30
      - series: 'kafgate_memory_budget_bytes{instance="a"}'
        values: 1000x40
    alert_rule_test:
      - { alertname: KafgateMemoryShort, eval_time: 10m }
      - alertname: KafgateMemoryShort
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "a uses over 75% of its memory budget" }
