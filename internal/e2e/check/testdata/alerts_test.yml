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
