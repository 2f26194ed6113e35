#!/bin/sh
# Stops the watch. Its account, keys and records stay.
set -e
if [ -n "${DPKG_ROOT:-}" ] || [ ! -d /run/systemd/system ]; then exit 0; fi
# dpkg says "remove" and rpm says 0, unless this is an upgrade.
case $1 in
remove | 0) systemctl stop 'spark-remote-watch*.service' ;;
esac
