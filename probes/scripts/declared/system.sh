# shellcheck shell=sh disable=SC2086
# Reads:  sockets, processes, mounts and settings in /proc, and free space.
# Writes: nothing.
# Runs:   cat, df, grep, netstat, sed, ss, sysctl, tr.

ask_sockets() {
	# When the kernel refuses it, ss complains first, and then prints an empty table and exits 0.
	if table=$(ss -ltun 2>&1) && [ "${table%% *}" = Netid ]; then
		# The address becomes the fourth word, as in netstat's table.
		table=$(printf %s "$table" | sed -n 's/^\([a-z]*\) *[A-Z]* /\1 /p')
	elif [ -r /proc/net/tcp ]; then
		table=$(proc_sockets tcp 0A && proc_sockets udp 07) || tell "error /proc/net can't be read"
	elif table=$(netstat -an); then
		[ "$(sysctl -n security.bsd.see_other_uids)" = 0 ] && tell "error FreeBSD hides other accounts' sockets"
		table=$(printf %s "$table" | grep -E '^tcp.*LISTEN|^udp.*[.:]\* *$')
	else
		tell 'needs ss or netstat'
	fi
	IFS=$newline
	for line in $table; do
		IFS=' '
		set -- $line
		case $1 in
		tcp*) tell "tcp $4" ;;
		udp*) tell "udp $4" ;;
		esac
	done
}

# proc_sockets PROTOCOL STATE. A kernel without IPv6 lacks the second file.
proc_sockets() {
	for file in "/proc/net/$1" "/proc/net/${1}6"; do
		[ ! -e "$file" ] || sed -n "s/^ *[0-9]*: \\([^ ]*\\) [^ ]* $2 .*/$1 - - x\\1/p" "$file" || return
	done
}

# each_process FUNCTION calls it with $pid, $uid and $name set, for each living process whose name is wanted.
each_process() {
	need grep || return
	if [ ! -r /proc/self/status ]; then
		tell 'error this system has no /proc'
		return 1
	fi
	set +f
	table=$(cd /proc && grep -E '^(Name|State|Uid):' self/status [0-9]*/status)
	set -f
	if [ -z "$table" ]; then
		tell "error /proc can't be listed"
		return 1
	fi
	own_uid=''
	sees_others=no
	IFS=$newline
	for line in $table; do
		case ${line#*:} in
		Name:*) name=${line#*"$tab"} ;;
		State:*) state=${line#*"$tab"} ;;
		*)
			pid=${line%%/*}
			uid=${line#*"$tab"*"$tab"}
			uid=${uid%%"$tab"*}
			[ "$uid" = "${own_uid:=$uid}" ] || sees_others=yes
			case $pid$state in self* | *zombie*) continue ;; esac
			is_wanted "$name" || continue
			is_ours || "$1"
			;;
		esac
	done
	return 0
}

# Our own probes are no evidence that sh, sleep or curl runs. Their group's leader says what they are.
is_ours() {
	[ "$uid" = "$own_uid" ] || return
	read -r stat <"/proc/$pid/stat" || return 0
	group=${stat##*) ? }
	group=${group#* }
	grep -q -e spark-remote-probe -e SR1-READY "/proc/${group%% *}/cmdline" && return
	# A probe that has just ended leaves no leader to ask. Its processes have then died too.
	read -r stat <"/proc/$pid/stat" || return 0
	case ${stat##*) } in [ZX]*) ;; *) return 1 ;; esac
}

tell_process() { tell "process $pid $uid $name"; }

ask_processes() {
	want "$@"
	each_process tell_process || return
	if [ ! -r /proc/1/status ]; then
		tell hidden
	elif [ $sees_others = no ] && [ "$own_uid" != 0 ] && grep -q ' /proc proc .*hidepid=' /proc/self/mounts; then
		tell hidden
	fi
}

# The kernel cuts a name at 15 bytes. The whole one ends the program's path, or its script's.
tell_if_named() {
	words=$(tr '\000' '\n' <"/proc/$pid/cmdline" | sed -n '1,3s|.*/||;1,3p')
	case $newline$words$newline in
	*"$newline$text$newline"* | "$newline$text"[' :']*) tell "pid $pid" ;;
	*"$newline$name"*) ;; # another program, whose name starts the same
	*) tell retitled ;;
	esac
}

ask_long_name() {
	need tr sed || return
	want "$1"
	decode "$2"
	each_process tell_if_named
}

# each_mount FUNCTION calls it with the path, the type and the options.
each_mount() {
	if ! table=$(cat /proc/self/mounts); then
		tell "error /proc/self/mounts can't be read"
		return
	fi
	action=$1
	IFS=$newline
	for line in $table; do
		IFS=' '
		set -- $line
		"$action" "$2" "$3" "$4"
	done
}

tell_mount() { tell "mount $*"; }
tell_wanted_mount() { is_wanted "$1" && tell_mount "$@"; }

ask_mounts() {
	want "$@"
	each_mount tell_wanted_mount
}

# A device's name may hold spaces, so the figure is found by the percentage after it.
ask_space() {
	decode_path "$1"
	if ! table=$(df -Pk "$path" 2>&1); then
		tell "error df says ${table##*: }"
		return
	fi
	free=
	for word in ${table#*"$newline"}; do
		case $word in *%) break ;; esac
		free=$word
	done
	tell "free $free"
}

ask_sysctls() {
	if [ ! -d /proc/sys/kernel ]; then
		tell 'error this system has no /proc/sys'
		return
	fi
	position=0
	for name; do
		position=$((position + 1))
		folder=/proc/sys/${name%/*}
		# The kernel gives a number to the first read only, and a shell reads one byte at a time.
		if [ -f "/proc/sys/$name" ] && setting=$(cat "/proc/sys/$name"); then
			tell "$position is $setting"
		elif [ -e "/proc/sys/$name" ] || { [ -e "$folder" ] && [ ! -x "$folder" ]; }; then
			tell "$position unreadable"
		else
			tell "$position missing"
		fi
	done
}
