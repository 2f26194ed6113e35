# shellcheck shell=sh disable=SC2034,SC2154,SC2086
# Whether the app runs, whether it answers, and which ports it has. All of it only reads.

# find_session sets $session to the app's, if the process that we started still leads it.
find_session() {
	session=$(readlink "$own/process") && is_alive "$session" && session=${session%%-*} || session=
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
	cat "/proc/net/$1" "/proc/net/${1}6" |
		sed -n "s/^ *[0-9]*: \\([^ ]*\\) [^ ]* $2 [^ ]* [^ ]* [^ ]*  *\\([0-9]*\\)  *[0-9]* \\([0-9]*\\) .*/\\1:\\2:\\3/p" | tr '\n' ' '
}

is_loopback() {
	case $1 in ??????7F:* | 00000000000000000000000001000000:* | 0000000000000000FFFF0000??????7F:*) ;; *) return 1 ;; esac
}

port_of() {
	port=${1#*:}
	port=$((0x${port%%:*}))
}

# health_sockets prints the listeners that a health check could reach.
health_sockets() {
	[ "$runner" != none ] && [ -n "$health" ] || return
	for socket in $(listeners tcp 0A); do
		port_of "$socket"
		[ "$port" = "$health_port" ] || continue
		case ${socket%%:*} in *[!0]*) is_loopback "$socket" || continue ;; esac
		printf '%s ' "$socket"
	done
}

is_port_taken() { [ -n "$(health_sockets)" ]; }

app_processes() (
	set +f
	if [ "$runner" = process ]; then members; else grep -l "/$unit" /proc/[0-9]*/cgroup | sed 's/[^0-9]//g'; fi
)

# owns_its_port fails if another process could have given the answer. Where the app's open files
# can't be listed, as for a program with a capability, the port must at least be this account's.
owns_its_port() {
	files='' listed=no
	for pid in $(app_processes | tr '\n' ' '); do
		[ -r "/proc/$pid/fd" ] || [ ! -e "/proc/$pid" ] || { listed=no && break; }
		files=$files$(ls -l "/proc/$pid/fd") listed=yes
	done
	for socket in $(health_sockets); do
		case $socket in *:*:"$account":*) ;; *) return 1 ;; esac
		case $listed$files in no* | *"socket:[${socket##*:}]"*) ;; *) return 1 ;; esac
	done
}

# public_sockets prints PORT:INODE for what this account has open beyond loopback.
# A UDP port from 32768 up is taken for a client's.
public_sockets() {
	protocol=tcp
	for socket in $(listeners tcp 0A) udp $(listeners udp 07); do
		case $socket in udp) protocol=udp ;; *:*:"$account":*)
			port_of "$socket"
			is_loopback "$socket" || { [ $protocol = udp ] && [ "$port" -ge 32768 ]; } || printf '%s:%s ' "$port" "${socket##*:}"
			;;
		esac
	done
}
