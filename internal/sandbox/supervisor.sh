# shellcheck shell=sh
# Reads:  its arguments, stdin, /proc and /sys/fs/cgroup, all inside the sandbox.
# Writes: marks on stderr, and no file.
# Runs:   the program, the proxy's forwarder, df, sleep, and kill on the program.

# Process 1 of a sandbox, so everything in there ends when this does.
# Arguments: LABEL SECONDS PROCESSES FORWARDER PROGRAM [ARGUMENT...]
# It says "ready" and waits for a line on stdin. The variables follow that line,
# and the rest is the program's. Our names start with sr_, which no secret's may.
if [ $$ != 1 ]; then
	echo 'the sandbox has no process namespace of its own' >&2
	exit 125
fi
sr_label=$1
sr_seconds=$2
sr_processes=$3
sr_forwarder=$4
shift 4
exec 3>&2 2>/dev/null

# The client takes marks out of stderr.
mark() { printf '\036%s %s\n' "$sr_label" "$1" >&3; }

# counted KEY FILE... succeeds if a control group has counted such an event.
counted() {
	sr_wanted=$1
	shift
	for sr_file; do
		while read -r sr_key sr_count; do
			if [ "$sr_key" = "$sr_wanted" ] && [ "$sr_count" != 0 ]; then return 0; fi
		done <"/sys/fs/cgroup/$sr_file"
	done
	return 1
}

# at_a_cap names the cap that has been reached, if any. The test that forks is last.
at_a_cap() {
	set -- /proc/[0-9]*/task/*
	if counted oom_kill memory.events memory/memory.oom_control; then
		mark 'cause memory'
	elif [ $# -gt "$sr_processes" ] || counted max pids.events pids/pids.events; then
		mark 'cause processes'
	else
		case $(df -Pk /tmp /dev/shm) in
		*' 0 '*'100% '*) mark 'cause disk' ;;
		*) return 1 ;;
		esac
	fi
}

# The watch holds when the client is stopped or gone. It ends the program, on
# which process 1 leaves. It gives up early only if it can't fork. The client
# heeds the first cause that it is told.
watch() {
	trap '' HUP INT QUIT TERM PIPE
	trap 'mark "cause processes"; kill -KILL "$sr_program"' EXIT
	IFS=. read -r sr_began _ </proc/uptime
	while :; do
		sleep 1
		IFS=. read -r sr_now _ </proc/uptime
		if [ $((sr_now - sr_began)) -gt "$sr_seconds" ]; then
			mark 'cause time' && break
		fi
		if at_a_cap; then break; fi
	done
	exit
}

# Each variable is a line "NAME LINES" and then its lines. An empty line ends them.
take_variables() {
	while :; do
		read -r sr_name sr_lines || exit 125
		[ -n "$sr_name" ] || break
		IFS= read -r sr_value || exit 125
		while [ $((sr_lines -= 1)) -gt 0 ]; do
			IFS= read -r sr_line || exit 125
			sr_value="$sr_value
$sr_line"
		done
		export "$sr_name=$sr_value" || exit 125
	done
}

unset HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy ftp_proxy all_proxy no_proxy
if [ -n "$sr_forwarder" ]; then
	# It prints its address and closes stdout. The words are constants of ours.
	HTTPS_PROXY=$(GOMAXPROCS=1 $sr_forwarder 2>&3 3>&- &)
	[ -n "$HTTPS_PROXY" ] || exit 125
	export HTTPS_PROXY https_proxy="$HTTPS_PROXY"
fi

# Scripts often signal their own group, and gVisor does not shield process 1.
trap : HUP INT QUIT TERM
mark ready
read -r _ || exit 125
# In the background, the program would be born ignoring SIGINT.
(
	read -r sr_program _ </proc/self/stat || exit 125
	# It is forked twice, so that the program has no child that it did not start.
	(watch >/dev/null &) || exit 125
	take_variables
	PATH=${sr_tools:+$sr_tools:}$PATH
	unset sr_tools
	exec "$@" 2>&3 3>&-
)
sr_status=$?
at_a_cap
exit "$sr_status"
