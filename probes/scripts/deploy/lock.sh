# shellcheck shell=sh
# Reads:  the app's locks and claims.
# Writes: the app's folder, with releases/, shared/ and .spark-remote-APP/, and a lock and a claim in the last.
#         It removes the locks of processes that have ended.
# Runs:   ln, mkdir, rm, sleep, touch, and kill on its own helper.

# A lock is a file that is named for its holder, so it ends with that process, and no child
# inherits it. Each contender makes its own, and holds the lock if it then sees no other.
#
# Another machine or container that mounts the folder can't see the process. So the holder renews
# the file's time each second, and from there a lock ends when that has stopped for this long.
lease_seconds=30

lock() {
	[ -d "$root" ] || mkdir -p "$root" || refuse write
	[ -d "$own" ] || mkdir -m 700 "$own"
	# Another deploy may have made it first, so only the result counts.
	[ -d "$own" ] || refuse write
	check_writable
	mkdir -p "$own/locks" "$own/forth" "$own/back" "$root/releases" || refuse write
	[ -d "$root/shared" ] || (umask "$account_umask" && mkdir -p "$root/shared") || refuse write
	identify $$
	me=$identity
	claim=
	renewer=
	claim_folder
	true >"$own/locks/$me" || refuse write
	echo "$pid_namespace" >"$own/locks/$me"
	keep_renewing </dev/null >/dev/null &
	renewer=$!
	for _ in 1 2 3 4 5; do
		rival=no
		each_in "$own/locks" meet_rival
		[ $rival = yes ] || return 0
		sleep 0.2
	done
	refuse locked
}

# keep_renewing outlasts the signals that the script outlasts.
keep_renewing() {
	trap '' HUP TERM
	trap 'kill -KILL $!; wait; exit' USR1
	while is_alive "$me" && [ -e "$own/locks/$me" ]; do
		touch -c "$own/locks/$me"
		sleep 1 &
		wait $!
	done
}

unlock() {
	rm -f "$own/locks/$me" ${claim:+"$claim"}
	[ -n "$renewer" ] || return 0
	kill -USR1 "$renewer"
	wait "$renewer"
}

# require_lock ends a script whose machine stood still until another took over. Its state is out of date.
require_lock() { true <"$own/locks/$me" || refuse overtaken; }

# Of two that come at once on one machine, the higher process id gives way.
meet_rival() {
	[ "$1" != "$me" ] || return
	if ! is_from_here "$1"; then
		wait_out_lease "$1"
		rm -f "$own/locks/$1" && return
	elif ! is_alive "$1"; then
		rm -f "$own/locks/$1" && return
	fi
	[ "${1%%-*}" -gt $$ ] || refuse locked
	rival=yes
}

# wait_out_lease LOCK watches even one that looks old, since two machines' clocks may differ.
wait_out_lease() {
	theirs=$(renewed_at "$1")
	ours=$(renewed_at "$me")
	patience=$lease_seconds
	[ $((${ours:-0} - ${theirs:-0})) -lt $lease_seconds ] || patience=3
	! is_renewed "$1" $patience || refuse locked
}

# Each target of one command makes the same link, so the second that comes to a folder finds it there.
claim_folder() {
	if ! ln -s nowhere "$own/claim-$rollout"; then
		[ ! -L "$own/claim-$rollout" ] || refuse twice
		refuse write
	fi
	claim=$own/claim-$rollout
}
