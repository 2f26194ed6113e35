# shellcheck shell=sh disable=SC2086
# Reads:  processes and sockets in /proc, and the answer of the app's health check. It searches the environments of
#         this account's processes for SPARK_REMOTE_APP.
# Writes: nothing.
# Runs:   cat, grep, readlink, sed, tr, systemctl --user is-active.

# Whether the app runs, whether it answers, and whether its port is taken.

# find_session sets $session to the app's, if the process that we started still leads it.
find_session() {
	if session=$(readlink "$own/process") && is_alive "$session"; then
		session=${session%%-*}
	else
		session=
	fi
}

# members prints the app's processes: its session, and any that left it but kept our variable.
members() (
	set +f
	[ -z "$session" ] || cat /proc/[0-9]*/stat | sed -n \
		-e "s/^\\([0-9]*\\) .*) [^ZX] [0-9]* [0-9]* $session .*/\\1/p" -e "s/^\\($session\\) .*) [^ZX] .*/\\1/p"
	grep -l "SPARK_REMOTE_APP=$digest" /proc/[0-9]*/environ | sed 's/[^0-9]//g'
)

is_running() {
	case $runner in
	process) [ -n "$(members)" ] ;;
	systemd) systemctl --user is-active --quiet "$unit" ;;
	esac
}

# is_healthy asks once, and leaves the answer in $why.
is_healthy() {
	[ -n "$health" ] || return 0
	why=$(answer "$question" </dev/null | { read -r _ _ reply && printf %s "$reply"; })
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
