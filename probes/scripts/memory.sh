# shellcheck shell=sh
# Reads:  /proc/meminfo, /proc/self/cgroup and the limits in /sys/fs/cgroup.
# Writes: nothing.
# Runs:   nothing.

inline="$inline memory"

check_memory() {
	while read -r key size _; do
		case $key in
		MemTotal:) tell memory-total "$size" ;;
		MemAvailable:)
			tell memory-available "$size"
			break
			;;
		esac
	done </proc/meminfo
	# The limit of any control group above ours binds us too.
	while IFS=: read -r _ controllers group; do
		case ,$controllers, in
		,,) root=/sys/fs/cgroup file=memory.max ;;
		*,memory,*) root=/sys/fs/cgroup/memory file=memory.limit_in_bytes ;;
		*) continue ;;
		esac
		group=${group%/}/
		while [ "$group" != "${group%/*}" ]; do
			group=${group%/*}
			[ -r "$root$group/$file" ] || continue
			read -r size <"$root$group/$file" && collect "$size"
		done
	done </proc/self/cgroup
	tell_list memory-limits
}
