# shellcheck shell=sh
# Reads:  the loader's variables, $TMPDIR and stdin.
# Writes: nothing.
# Runs:   setsid, /bin/sh, sleep, and kill on its own jobs and process group.

# Every probe starts with this file. The loader has checked the hash, and left
# the script in $p, the nonce in $n, the rest of the header line in $t and the
# login PATH in $P, with globbing off. A probe adds three functions, and ends by
# calling supervise:
#   prepare   runs first, in the supervisor
#   work      runs in the background, and may be stopped at any point
#   tidy      runs last, however the probe ends
# Whoever holds the key chooses $n and $t, so they are only ever data.

set +f

# Start again as the leader of a process group, which can then be ended whole.
if [ "$0" = spark-remote-probe ]; then
	leader=yes
	n=$1
	t=$2
	P=$3
elif command -v setsid >/dev/null; then
	setsid /bin/sh -c "$p" spark-remote-probe "$n" "$t" "$P"
	exit
else
	leader=no
fi

nonce=$n
seconds=${t%% *}
input=${t#"$seconds"}
input=${input# }
case $nonce in *[!0-9a-f]*) exit 96 ;; esac
case $seconds in '' | *[!0-9]* | ??????*) exit 96 ;; esac
[ ${#nonce} = 32 ] || exit 96
case ${TMPDIR-} in
/?*) tmp=${TMPDIR%/} ;;
*) tmp=/tmp ;;
esac
nl='
'

# say KEY VALUE reports one fact, on one line.
say() {
	printf '%s %s %s\n' "$nonce" "$1" "${2%%"$nl"*}"
}

finish() {
	trap '' HUP INT TERM PIPE USR1
	# Without a group of its own, ours may hold jobs that start-up files began.
	[ $leader,"$1" = no,finished ] || kill -TERM -$$
	kill -KILL "$worker" "$watcher" "$sleeper"
	tidy
	say END "$1"
	[ $leader,"$1" = no,finished ] || kill -KILL -$$
	exit 0
}

supervise() {
	worker='' watcher='' sleeper=''
	exec 2>/dev/null 3<&0
	trap 'finish finished' USR1
	trap 'finish aborted' HUP INT TERM PIPE
	say BEGIN "$leader"
	prepare
	sleep "$seconds" >/dev/null &
	sleeper=$!
	# The client holds stdin open, so its end means that the client has gone.
	{
		while read -r _; do :; done <&3
		kill -HUP $$
	} >/dev/null &
	watcher=$!
	{
		work 3<&-
		kill -USR1 $$
	} &
	worker=$!
	wait "$sleeper"
	finish deadline
}
