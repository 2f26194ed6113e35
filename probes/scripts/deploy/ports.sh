# shellcheck shell=sh
# Reads:  control groups, open files and sockets in /proc.
# Writes: nothing.
# Runs:   grep, ls, sed, tr.

# Which ports the new release has opened.

app_processes() (
	set +f
	if [ "$runner" = process ]; then
		members
	else
		grep -l "/$unit" /proc/[0-9]*/cgroup | sed 's/[^0-9]//g'
	fi
)

# owns_its_port fails if another process could have given the answer. Where the app's open files
# can't be listed, as for a program with a capability, the port must at least be this account's.
owns_its_port() {
	files=''
	listed=no
	for pid in $(app_processes | tr '\n' ' '); do
		if [ ! -r "/proc/$pid/fd" ] && [ -e "/proc/$pid" ]; then
			listed=no
			break
		fi
		files=$files$(ls -l "/proc/$pid/fd")
		listed=yes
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
		case $socket in
		udp) protocol=udp ;;
		*:*:"$account":*)
			port_of "$socket"
			if is_loopback "$socket"; then continue; fi
			if [ $protocol = udp ] && [ "$port" -ge 32768 ]; then continue; fi
			printf '%s:%s ' "$port" "${socket##*:}"
			;;
		esac
	done
}

keeps_to_its_ports() {
	[ "$runner" != none ] || return 0
	for socket in $(public_sockets); do
		case $sockets_before in *" $socket "*) continue ;; esac
		case :$public: in
		*":${socket%:*}:"*) ;;
		*)
			why="public ${socket%:*}"
			return 1
			;;
		esac
	done
}
