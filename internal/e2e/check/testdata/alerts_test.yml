rule_files: [../../../../docs/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'spark_remote_ready{target="web"}', values: 1 0x30}
      - {series: 'spark_remote_ready{target="db"}', values: 1x30}
      - {series: 'spark_remote_doctor_timestamp_seconds{target="web"}', values: 0x30}
      - {series: 'spark_remote_doctor_timestamp_seconds{target="db"}', values: 0+60x30}
      - {series: 'spark_remote_tls_expiry_timestamp_seconds{target="web",check="tls"}', values: 86400x30}
      - {series: 'spark_remote_tls_expiry_timestamp_seconds{target="db",check="tls"}', values: 8640000x30}
      - {series: 'spark_remote_disk_free_bytes{target="web"}', values: 5x30}
      - {series: 'spark_remote_disk_size_bytes{target="web"}', values: 100x30}
      - {series: 'spark_remote_disk_free_bytes{target="db"}', values: 50x30}
      - {series: 'spark_remote_disk_size_bytes{target="db"}', values: 100x30}
    promql_expr_test:
      - expr: count by (alertname, target) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="CertificateExpiresSoon",target="web"}', value: 1}
      - expr: count by (alertname, target) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="CertificateExpiresSoon",target="web"}', value: 1}
          - {labels: '{alertname="TargetNotReady",target="web"}', value: 1}
          - {labels: '{alertname="DoctorIsOld",target="web"}', value: 1}
          - {labels: '{alertname="DiskAlmostFull",target="web"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="NoDoctorAtAll"}', value: 1}
  - name: a dead jump host is one alert, across shards and while its error changes
    interval: 1m
    input_series:
      - {series: 'spark_remote_ready{target="gate",instance="1"}', values: 0x10}
      - {series: 'spark_remote_ready{target="web",instance="1"}', values: 0x10}
      - {series: 'spark_remote_ready{target="db",instance="2"}', values: 0x10}
      - {series: 'spark_remote_error{target="gate",code="no_banner",instance="1"}', values: 1x10}
      - {series: 'spark_remote_error{target="web",code="connection_closed",hop="gate",instance="1"}', values: 1x3 stale}
      - {series: 'spark_remote_error{target="web",code="no_banner",hop="gate",instance="1"}', values: _x4 1x6}
      - {series: 'spark_remote_error{target="db",code="connection_closed",hop="gate",instance="2"}', values: 1x3 stale}
      - {series: 'spark_remote_error{target="db",code="no_banner",hop="gate",instance="2"}', values: _x4 1x6}
    alert_rule_test:
      - {eval_time: 6m, alertname: TargetNotReady, exp_alerts: []}
      - eval_time: 6m
        alertname: JumpHostFailed
        exp_alerts:
          - exp_labels: {hop: gate}
            exp_annotations: {summary: "Jump host gate cuts off 2 of its targets: no_banner. Run: spark-remote status"}
  - name: a jump host's alert hides no other fault
    interval: 1m
    input_series:
      - {series: 'spark_remote_ready{target="gate"}', values: 0x10}
      - {series: 'spark_remote_check_status{target="gate",check="disk"}', values: 2x10}
      - {series: 'spark_remote_check_status{target="gate",check="clock"}', values: 0x10}
      - {series: 'spark_remote_ready{target="web"}', values: 0x10}
      - {series: 'spark_remote_error{target="web",code="jump_forbidden",hop="gate"}', values: 1x10}
      - {series: 'spark_remote_ready{target="db"}', values: 0x10}
      - {series: 'spark_remote_error{target="db",code="auth_rejected"}', values: 1x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: TargetNotReady
        exp_alerts:
          - exp_labels: {target: gate}
            exp_annotations: {summary: "gate is not ready: disk. Run: spark-remote doctor gate"}
          - exp_labels: {target: db}
            exp_annotations: {summary: "db is not ready: auth_rejected. Run: spark-remote doctor db"}
  - name: a dead watch is one alert
    interval: 1m
    input_series:
      - {series: 'up{job="spark-remote",instance="127.0.0.1:9477"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="WatchIsDown"}', value: 1}
