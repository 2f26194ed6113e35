# shellcheck shell=sh
# Reads:  the app's locks and claims.
# Writes: the app's folder, with releases/, shared/ and .spark-remote-APP/, and a lock and a claim in the last.
#         It removes the locks of processes that have ended.
# Runs:   ln, mkdir, rm, sleep.

# A lock is an empty file that is named for its holder, so it ends with that process, and no
# child inherits it. Each contender makes its own, and holds the lock if it then sees no other.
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
	claim_folder
	true >"$own/locks/$me" || refuse write
	for _ in 1 2 3 4 5; do
		rival=no
		each_in "$own/locks" meet_rival
		[ $rival = yes ] || return 0
		sleep 0.2
	done
	refuse locked
}

# Of two that come at once, the higher process id gives way.
meet_rival() {
	[ "$1" != "$me" ] || return
	if ! is_alive "$1"; then
		rm -f "$own/locks/$1" && return
	fi
	[ "${1%%-*}" -gt $$ ] || refuse locked
	rival=yes
}

# A lock says nothing to another machine. So each target of one command makes the same link, and
# the second that comes to a folder finds it there.
claim_folder() {
	if ! ln -s nowhere "$own/claim-$rollout"; then
		[ ! -L "$own/claim-$rollout" ] || refuse twice
		refuse write
	fi
	claim=$own/claim-$rollout
}
