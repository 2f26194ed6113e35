groups:
  - name: spark-remote
    rules:
      - alert: TargetNotReady
        expr: spark_remote_ready == 0
        for: 5m
        annotations:
          summary: "{{ $labels.target }} is not ready. Run: spark-remote doctor {{ $labels.target }}"
      # A textfile outlives the job that wrote it, and would show its last pass for ever.
      - alert: DoctorIsOld
        expr: time() - spark_remote_doctor_timestamp_seconds > 900
        annotations:
          summary: "{{ $labels.target }} has had no doctor for 15 minutes"
      - alert: NoDoctorAtAll
        expr: absent(spark_remote_ready)
        for: 5m
        annotations:
          summary: No target is being checked
      - alert: CertificateExpiresSoon
        expr: spark_remote_tls_expiry_timestamp_seconds - time() < 14 * 86400
        annotations:
          summary: "{{ $labels.check }} on {{ $labels.target }} expires within 14 days"
      - alert: DiskAlmostFull
        expr: spark_remote_disk_free_bytes / spark_remote_disk_size_bytes < 0.1
        for: 15m
        annotations:
          summary: "{{ $labels.target }} has under 10% of its disk free"
