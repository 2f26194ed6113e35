# shellcheck shell=sh disable=SC2016
# Reads:  /proc/meminfo, /proc/self/cgroup and the limits in /sys/fs/cgroup. If memory is tight, also the
#         name and size of each process, but never its command line.
# Writes: nothing.
# Runs:   if memory is tight, grep, cat, awk, sort and head.

check_memory() {
	tight=
	while read -r key size _; do
		case $key in
		MemTotal:)
			tell memory-total "$size"
			total=$size
			;;
		MemAvailable:)
			tell memory-available "$size"
			[ $((total / 20)) -lt "$size" ] || tight=1
			break
			;;
		esac
	done </proc/meminfo
	# The limit of any control group above ours binds us too.
	while IFS=: read -r _ controllers group; do
		case ,$controllers, in
		,,) root=/sys/fs/cgroup file=max use=current ;;
		*,memory,*) root=/sys/fs/cgroup/memory file=limit_in_bytes use=usage_in_bytes ;;
		*) continue ;;
		esac
		group=${group%/}/
		while [ "$group" != "${group%/*}" ]; do
			group=${group%/*}
			read_group "$root$group/memory"
		done
	done </proc/self/cgroup
	tell_list memory-limits
	[ -z "$tight" ] || tell_largest
}

read_group() {
	read -r size <"$1.$file" || return
	collect "$size"
	read -r used <"$1.$use" || return
	# With no limit, the size is "max" and the test fails.
	[ $((used + used / 9)) -ge "$size" ] || return
	tight=1
	# What is used includes the cache of files, which the kernel can drop.
	tell group "$size $used $(awk '/^(total_)?(in)?active_file/{printf "%s ",$0}' "$1.stat")"
}

tell_largest() {
	set +f
	table=$(cat /proc/[0-9]*/status |
		awk '/^Name/{name=substr($0,7)}/^Pid/{pid=$2}/^Uid/{uid=$2}/^VmRSS/{print $2,pid,uid,name}' |
		sort -rn | head -n 5)
	set -f
	tell_lines process "$table"
}
