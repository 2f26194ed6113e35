groups:
  - name: spark-remote
    rules:
      # One alert stands for all the targets that a jump host cuts off. The reason is no label,
      # since it changes during an outage, and a new label would start the five minutes again.
      - alert: JumpHostFailed
        expr: count by (hop) (spark_remote_error{hop!=""})
        for: 5m
        annotations:
          summary: >-
            Jump host {{ $labels.hop }} cuts off {{ $value }} of its targets:
            {{- range printf "count by (code) (spark_remote_error{hop=%q})" $labels.hop | query | sortByLabel "code" }}
            {{ .Labels.code }}{{ end }}.
            Run: spark-remote status
      # It leaves out what the alert above covers: the targets behind a jump host, and that host's own error.
      - alert: TargetNotReady
        expr: |
          spark_remote_ready == 0
          unless on (target) spark_remote_error{hop!=""}
          unless on (target) (
            spark_remote_error and on (target)
            label_replace(count by (hop) (spark_remote_error{hop!=""}), "target", "$1", "hop", "(.+)")
          )
        for: 5m
        annotations:
          summary: >-
            {{ $labels.target }} is not ready:
            {{- range printf "spark_remote_error{target=%q}" $labels.target | query }} {{ .Labels.code }}{{ end }}
            {{- range printf "spark_remote_check_status{target=%q} == 2" $labels.target | query | sortByLabel "check" }}
            {{ .Labels.check }}{{ end }}.
            Run: spark-remote doctor {{ $labels.target }}
      # A dead watch reports nothing. This needs the scrape job to be named spark-remote.
      - alert: WatchIsDown
        expr: up{job="spark-remote"} == 0
        for: 5m
        annotations:
          summary: "The watch at {{ $labels.instance }} does not answer, so its targets are not being checked"
      # A textfile outlives the job that wrote it, and would show its last pass for ever.
      - alert: DoctorIsOld
        expr: time() - spark_remote_doctor_timestamp_seconds > 900
        annotations:
          summary: "{{ $labels.target }} has had no doctor for 15 minutes"
      - alert: NoDoctorAtAll
        expr: absent(spark_remote_ready) unless on () up{job="spark-remote"} == 0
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
