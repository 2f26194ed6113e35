#!/bin/sh
# Makes the watch's account and folders. It enables nothing, and restarts only a watch that was running.
set -e
# Without a running systemd there is nothing to do: the next boot reads the same two files.
if [ -n "${DPKG_ROOT:-}" ] || [ ! -d /run/systemd/system ]; then exit 0; fi
systemd-sysusers spark-remote.conf
systemd-tmpfiles --create spark-remote.conf
systemctl daemon-reload
systemctl try-restart 'spark-remote-watch*.service'
