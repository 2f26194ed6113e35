# shellcheck shell=sh disable=SC2086
# Reads:  processes and sockets in /proc, and the answer of the app's health check. It searches the environments of
#         this account's processes for SPARK_REMOTE_APP, and the open files of the app's session for its folder.
# Writes: nothing.
# Runs:   cat, grep, ls, readlink, sed, tr, systemctl --user show.

# Whether the app runs, whether it answers, and whether its port is taken.

# find_session sets $leader to the identity of the process that we started, and $session to its id.
# A session outlives its leader, but not a boot, and its id is not given out again while it lasts.
find_session() {
	leader=
	[ ! -L "$own/process" ] || leader=$(readlink "$own/process")
	session=${leader%%-*}
	case $leader in *-"$boot") ;; *) session='' ;; esac
	if identify "$session" && [ "$identity" != "$leader" ]; then session=''; fi
}

# members prints the app's processes: its session, and any that left it but kept our variable.
members() (
	set +f
	grep -l "SPARK_REMOTE_APP=$digest" /proc/[0-9]*/environ | sed 's/[^0-9]//g' | while read -r pid; do
		# root can also read those of another account, whose ~/APP is another app.
		# shellcheck disable=SC3067
		if [ -O "/proc/$pid" ]; then echo "$pid"; fi
	done
	[ -n "$session" ] || exit 0
	pids=$(cat /proc/[0-9]*/stat | sed -n \
		-e "s/^\\([0-9]*\\) .*) [^ZX] [0-9]* [0-9]* $session .*/\\1/p" -e "s/^\\($session\\) .*) [^ZX] .*/\\1/p" |
		tr '\n' ' ')
	if is_alive "$leader" || uses_our_folder $pids; then
		for pid in $pids; do echo "$pid"; done
	fi
)

# Without its leader, a session could be a later one that got the same id.
uses_our_folder() {
	for pid; do
		# shellcheck disable=SC2010
		ls -ld "/proc/$pid/cwd" "/proc/$pid/fd"/* | grep -qF -e "-> $(cd "$root" && pwd -P)/" && return
	done
	return 1
}

# is_running leaves the reason in $why.
is_running() {
	why=exited
	case $runner in
	process) process_runs ;;
	systemd) unit_runs ;;
	esac
}

# A program may hand over to a daemon of its own, but then only a health check shows that the app runs.
process_runs() { is_alive "$leader" || { [ -n "$health" ] && [ -n "$(members)" ]; }; }

# unit_runs sets $restarts. A unit that systemd has restarted twice, the last time within a minute, is in a loop.
unit_runs() {
	shown=$(systemctl --user show -p SubState -p NRestarts -p ActiveEnterTimestampMonotonic "$unit" </dev/null)
	restarts=$(unit_property NRestarts)
	since=$(unit_property ActiveEnterTimestampMonotonic)
	now
	if [ "${restarts:-0}" -ge 2 ] && [ $((clock - ${since:-0} / 1000000)) -lt 60 ]; then
		why="loop $restarts"
		return 1
	fi
	[ "$(unit_property SubState)" = running ]
}

unit_property() { printf '%s\n' "$shown" | sed -n "s/^$1=//p"; }

# now sets $clock to the seconds since boot.
now() {
	read -r clock _ </proc/uptime || return
	clock=${clock%.*}
}

# is_healthy SECONDS asks once, and leaves the answer in $why.
is_healthy() {
	[ -n "$health" ] || return 0
	why=$(answer "1,${question%%,*},$1,${question#*,}" </dev/null | { read -r _ _ reply && printf %s "$reply"; })
	case $why in 'status 2'?? | connected) ;; *) return 1 ;; esac
}

# listeners FILE STATE prints ADDRESS:PORT:UID:INODE for each socket in that state, in the kernel's notation.
listeners() {
	unused='[^ ]* [^ ]* [^ ]*'
	cat "/proc/net/$1" "/proc/net/${1}6" |
		sed -n "s/^ *[0-9]*: \\([^ ]*\\) [^ ]* $2 $unused  *\\([0-9]*\\)  *[0-9]* \\([0-9]*\\) .*/\\1:\\2:\\3/p" |
		tr '\n' ' '
}

is_loopback() {
	case $1 in
	??????7F:* | 00000000000000000000000001000000:* | 0000000000000000FFFF0000??????7F:*) ;;
	*) return 1 ;;
	esac
}

port_of() {
	port=${1#*:}
	port=$((0x${port%%:*}))
}

# health_sockets prints the listeners that a health check could reach.
health_sockets() {
	[ "$runner" != none ] || return
	[ -n "$health" ] || return
	for socket in $(listeners tcp 0A); do
		port_of "$socket"
		[ "$port" = "$health_port" ] || continue
		case ${socket%%:*} in *[!0]*) is_loopback "$socket" || continue ;; esac
		printf '%s ' "$socket"
	done
}

is_port_taken() { [ -n "$(health_sockets)" ]; }
