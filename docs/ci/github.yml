name: Doctor
on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  doctor:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      # Name your own copy of this repository, and pin a commit.
      - uses: OWNER/spark-remote@COMMIT
        with:
          key: ${{ secrets.CI_KEY }}
          tags: prod
          strict: "true"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: doctor
          path: doctor.xml
