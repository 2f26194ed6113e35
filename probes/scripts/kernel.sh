# shellcheck shell=sh
# Reads:  the kernel's counters of load, pressure, swap and time, and when a shutdown is scheduled.
# Writes: nothing.
# Runs:   grep.

# One grep serves memory, load, filesystems and units. Each line starts with its file's name.
check_kernel() {
	cd /proc || return
	set +f
	set -- loadavg uptime pressure/* meminfo vmstat stat /sys/devices/system/cpu/online /run/systemd/shutdown/scheduled
	set -f
	tell_lines kernel "$(grep -E '^([0-9]|some|full|Swap[TF]|oom_kill |btime|USEC|MODE)' "$@")"
}
