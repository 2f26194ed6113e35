# Set SPARK_REMOTE_GIT to the URL of your copy, SPARK_REMOTE_COMMIT to a commit of it,
# and CI_KEY, as a protected variable, to the text of the private key.
doctor:
  image: golang:1.26
  script:
    - git clone --quiet "$SPARK_REMOTE_GIT" /tmp/spark-remote
    - git -C /tmp/spark-remote checkout --quiet "$SPARK_REMOTE_COMMIT"
    - env -u CI_KEY go -C /tmp/spark-remote install ./cmd/spark-remote
    - spark-remote --home ci/remote doctor --all --identity-env CI_KEY --strict --junit doctor.xml
  artifacts:
    when: always
    reports:
      junit: doctor.xml
