# shellcheck shell=sh disable=SC2086,SC2209
# Reads:  the archive and the client's words on stdin, the app's state, and /proc/uptime.
# Writes: releases/, shared/, current and .spark-remote-APP/ in the app's folder, and the mark
#         ~/.spark-remote-deploy-PID@APP. It removes the releases that the state no longer lists.
# Runs:   cat, chmod, head, ln, mkdir, mv, rm, /bin/sh, sleep, sync, tar, tee, timeout.

# The input ends with: the digest of the state that was planned for, the archive's size and
# hash, and the next state. The size is 0 for a release that is here already. A next state
# with no live release only asks for the repair of a first deploy.
#
# The next state waits in the file "pending" during a switch. Renaming that file is the commit.
# A pending file with no living lock means that the switch was interrupted.

# now sets $clock to the seconds since boot.
now() {
	read -r clock _ </proc/uptime || return
	clock=${clock%.*}
}

start_clock() {
	now || return
	deadline=$((clock + $1))
}

has_time() { now && [ "$clock" -le "$deadline" ]; }

# A lock is an empty file that is named for its holder, so it ends with that process, and no
# child inherits it. Each contender makes its own, and holds the lock if it then sees no other.
lock() {
	mkdir -p "$root" || refuse write
	[ -d "$own" ] || mkdir -m 700 "$own"
	# Another deploy may have made it first, so only the result counts.
	[ -d "$own" ] || refuse write
	mkdir -p "$own/locks" "$root/releases" "$root/shared" || refuse write
	identify $$
	me=$identity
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

# hear sets $word to the client's next one. It is empty if the client has gone, or is silent for two minutes.
hear() {
	# shellcheck disable=SC2016
	word=$(timeout 120 /bin/sh -c '
		while read -r from word; do
			[ "$from" = "$0" ] || continue
			echo "$word" && break
		done' "$nonce")
}

# stage receives the archive, and makes it the folder releases/$new.
# tar can exit 0 on an archive that was cut, so only the hash says that all of it came.
stage() {
	mkdir "$own/incoming-$nonce" || refuse write
	say send "$size"
	hear
	[ "$word" = archive ] || give_up
	# One copy of the bytes goes to tar, and one through descriptor 5 to the hash.
	got=$({
		timeout $((300 + size / 100000)) head -c "$size" | tee /dev/fd/5 | {
			tar -xmpf - -C "$own/incoming-$nonce" >/dev/null || echo 'this spoils the hash'
			cat >/dev/null
		}
	} 5>&1 | sha256)
	[ "$got" = "$hash" ] || give_up unpack
	sync -f "$own/incoming-$nonce" || sync
	remove "$root/releases/$new"
	mv -T "$own/incoming-$nonce" "$root/releases/$new" || give_up write
}

give_up() {
	prune
	refuse "${1:-stopped}"
}

# remove tries again with write permission, since a release may hold read-only folders.
remove() {
	rm -rf "$1" && return
	chmod -R u+rwX "$1" || return
	rm -rf "$1"
}

# prune removes our scraps, and the releases that the state does not list.
prune() {
	each_in "$own" prune_scrap
	each_in "$root/releases" prune_release
}

prune_scrap() { case $1 in incoming-* | to-* | next) remove "$own/$1" ;; esac; }

# A release's id is 16 hexadecimal digits.
is_release_id() {
	case $1 in
	*[!0-9a-f]*) return 1 ;;
	????????????????) return 0 ;;
	*) return 1 ;;
	esac
}

prune_release() {
	is_release_id "$1" || return 0
	case $state in *" $1,"*) ;; *) remove "$root/releases/$1" || say unpruned "$1" ;; esac
}

prepare_link() { [ -L "$own/to-$1" ] || ln -s "releases/$1" "$own/to-$1"; }

# point_at ID replaces the link "current" in one step.
point_at() {
	if [ "$1" = none ]; then
		rm -f "$root/current"
	else
		prepare_link "$1" || return
		mv -T "$own/to-$1" "$root/current"
	fi
}

# restart ID fails unless that release becomes healthy, and leaves the reason in $why.
restart() {
	stop_app
	why=port
	! is_port_taken || return
	sockets_before=" $(public_sockets)"
	why=start
	case $runner in
	process) start_process "$1" || return ;;
	systemd) start_unit || return ;;
	esac
	wait_until_healthy
}

# wait_until_healthy fails if the app exits or its time runs out, and leaves the reason in $why.
wait_until_healthy() {
	start_clock "$health_timeout"
	while :; do
		if ! is_running; then
			why=exited
			return 1
		fi
		if is_healthy; then
			[ "$runner" != none ] || return 0
			# An app that answers once and then dies is not healthy.
			sleep 1
			why=exited
			if is_running && is_healthy; then
				why=port
				owns_its_port
				return
			fi
		fi
		has_time || return
		sleep 0.2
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

# go_back makes the last good release live again, with the settings that it had.
go_back() {
	load_release "$live" "$state"
	why=link
	point_at "$live" || return
	restart "$live"
	went_back=$?
	rm -f "$own/pending"
	return $went_back
}

# The mark lets a doctor, which knows of no app, find a switch whose script has died.
forget_mark() { case $1 in .spark-remote-deploy-*@"$app") rm -f "$HOME/$1" ;; esac; }

# record_pending writes down the switch before it begins, so that an interrupted one can be undone.
record_pending() {
	printf '%s\n' "$next" >"$own/next" || give_up write
	prepare_link "$new" || give_up write
	if [ "$live" != none ]; then
		prepare_link "$live" || give_up write
	fi
	sync "$own/next" "$root/releases"
	ln -s "$own/pending" "$HOME/.spark-remote-deploy-$$@$app"
	mv "$own/next" "$own/pending" || give_up write
	sync "$own"
}

# activate makes the new release live. If a step fails, $why names it.
activate() {
	why=link
	point_at "$new" || return
	restart "$new" || return
	keeps_to_its_ports || return
	why=commit
	sync "$root" || return
	# This rename is the commit.
	mv "$own/pending" "$own/state"
}

# stop_failed_release reports its log and stops it. It sets $escaped if a part of it still runs.
stop_failed_release() {
	escaped=no
	case $why in port | link) return ;; esac
	say_log
	stop_app
	# A process that left its session and its environment can't be found, but its ports can.
	if is_port_taken || ! keeps_to_its_ports; then
		escaped=yes
	fi
}

roll_back() {
	if ! go_back; then
		say failed-back "$why"
		say outcome rollback_failed
	elif [ $escaped = yes ]; then
		say failed-back escaped
		say outcome rollback_failed
	else
		say outcome rolled_back
	fi
}

switch() {
	record_pending
	load_release "$new" "$next"
	if activate; then
		sync "$own"
		state=$next
		say outcome deployed
	else
		say failed "$why"
		stop_failed_release
		roll_back
	fi
}

# read_plan sets $planned, $size, $hash, $new and $next from the input.
read_plan() {
	set -- $t
	planned=$4
	size=$5
	hash=$6
	new=$8
	shift 6
	next=$*
	case $size in '' | 0?* | *[!0-9]*) refuse input ;; esac
	[ "$new" = none ] || is_release_id "$new" || refuse input
}

# repair undoes a switch that was interrupted.
repair() {
	[ -e "$own/pending" ] || return 0
	if go_back; then
		say repaired yes
	else
		say repaired "$why"
	fi
	[ ! -e "$own/pending" ] || refuse write
}

wait_for_client() {
	hear
	while [ "$word" = wait ]; do hear; done
	[ "$word" = switch ] || give_up
}

main() {
	# 1. Check the grant and the input.
	begin "$@"
	# These end nothing: the host decides the switch, whatever becomes of the connection.
	trap : HUP PIPE
	read_plan

	# 2. Take the lock, and check that the state is the one that was planned for.
	lock
	read_state
	[ "$(printf %s "$state" | sha256)" = "$planned" ] || refuse changed

	# 3. Clear up after an earlier deploy.
	find_session
	repair
	each_in "$HOME" forget_mark
	prune

	# 4. Put the new release beside the live one.
	load_release "$new" "$next"
	check_needs
	[ "$size" = 0 ] || stage
	if [ "$new" != none ] || [ "$live" != none ]; then
		[ -d "$root/releases/$new" ] || refuse changed
	fi
	say staged "$new"

	# 5. Switch when the client says so.
	wait_for_client
	if [ "$new" = none ]; then
		say outcome deployed
	else
		switch
	fi

	# 6. Remove what is no longer needed.
	each_in "$HOME" forget_mark
	[ -e "$own/pending" ] || prune
	finish
}
