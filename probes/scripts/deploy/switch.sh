# shellcheck shell=sh disable=SC2086,SC2209
# Reads:  the client's words on stdin, the app's state, and /proc/uptime.
# Writes: the link current, links that are to replace it, and the state, in the app's folder. The mark
#         ~/.spark-remote-deploy-PID@APP.
# Runs:   cat, ln, mv, readlink, rm, sed, /bin/sh, sleep, sync, timeout.

# The input ends with: the digest of the state that was planned for, the archive's size and hash, a word
# that all targets of one command share, and the next state. The size is 0 for a release that is here
# already, and a rollback has the word "rollback" for a hash.
# A next state with no live release only asks for the repair of a first deploy.
#
# The next state waits in the file "pending" during a switch. Renaming that file is the commit.
# A pending file with no living lock means that the switch was interrupted.

object() { refuse "$1"; }

is_rollback() { [ "$hash" = rollback ]; }

start_clock() {
	now || return
	deadline=$((clock + $1))
}

has_time() { now && [ "$clock" -le "$deadline" ]; }

# hear sets $word to the client's next one. It is empty if the client has gone, or is silent for two minutes.
hear() {
	# shellcheck disable=SC2016
	word=$(timeout 120 /bin/sh -c '
		while read -r from word; do
			[ "$from" = "$0" ] || continue
			echo "$word" && break
		done' "$nonce")
}

# hear_order passes over the word "wait", which only says that the client is still there.
hear_order() {
	hear
	while [ "$word" = wait ]; do hear; done
}

# prepare_link ID WAY makes the next link "current" in the folder "forth" or "back".
prepare_link() {
	if [ -L "$own/$2/current" ]; then
		[ "$(readlink "$own/$2/current")" != "releases/$1" ] || return 0
		rm -f "$own/$2/current"
	fi
	ln -s "releases/$1" "$own/$2/current"
}

# point_at ID WAY replaces the link "current" in one step. With -T, the mv of uutils and of toybox would refuse.
point_at() {
	require_lock
	why=link
	if [ "$1" = none ]; then
		rm -f "$root/current"
	else
		prepare_link "$1" "$2" || return
		mv "$own/$2/current" "$root/"
	fi
}

# check_mv tries that on two spare links.
check_mv() {
	rm -f "$own/forth/current" "$own/back/current"
	prepare_link none forth || give_up write
	ln -s ../locks "$own/back/current" || give_up write
	mv "$own/forth/current" "$own/back/"
	[ "$(readlink "$own/back/current")" = releases/none ] || give_up mv
}

# start ID fails unless that release becomes healthy, and leaves the reason in $why.
start() {
	if [ "$runner" != none ]; then
		why=port
		! is_port_taken || return
		sockets_before=" $(public_sockets)"
	fi
	why=start
	start_app "$1" || return
	wait_until_healthy
}

# wait_until_healthy fails if the app exits or its time runs out, and leaves the reason in $why.
wait_until_healthy() {
	start_clock "$health_timeout"
	while :; do
		time_left=$((deadline - clock + 1))
		still_runs || return
		if is_healthy $time_left; then
			[ "$runner" != none ] || return 0
			# An app that answers once and then dies is not healthy.
			sleep 1
			if still_runs && is_healthy $((health_timeout + 1)); then
				why=port
				owns_its_port
				return
			fi
		fi
		if [ $told_to_end = yes ]; then
			why=ended
			return 1
		fi
		has_time || return
		sleep 0.2
	done
}

# is_serving ID is the last look before an outcome: the files are whole, "current" leads to them, and the app runs.
is_serving() {
	[ "$1" != none ] || return 0
	if has_list "$1"; then
		why=$(compare "$1" differences | sed -n -e '/^lost /{p;q;}' -e '/^compared$/p')
		[ "$why" = compared ] || return
	fi
	why=moved
	is_current "$1" || return
	still_runs
}

# go_back makes the last good release live again, with the settings that it had.
go_back() {
	require_lock
	told_to_end=no
	pending=$(cat "$own/pending")
	set -- $pending
	load_release "$2" "$pending"
	each_shared link_live_release
	load_release "$live" "$state"
	point_at "$live" back || return
	why=lingers
	stop_app && start "$live" && is_serving "$live"
	went_back=$?
	rm -f "$own/pending"
	return $went_back
}

# The mark lets a doctor, which knows of no app, find a switch whose script has died.
forget_mark() { case $1 in .spark-remote-deploy-*@"$app") rm -f "$HOME/$1" ;; esac; }

# record_pending writes down the switch before it begins, so that an interrupted one can be undone.
record_pending() {
	require_lock
	write_file "$own/next" "$next$nl" || give_up write
	prepare_link "$new" forth || give_up write
	if [ "$live" != none ]; then
		prepare_link "$live" back || give_up write
	fi
	sync "$own/next" "$root/releases"
	ln -s "$own/pending" "$HOME/.spark-remote-deploy-$$@$app"
	mv "$own/next" "$own/pending" || give_up write
	sync "$own"
}

# The order "try" leaves the last word to the client, which asks the target's declared checks. Silence is a no.
client_agrees() {
	[ "$order" = try ] || return 0
	say healthy yes
	hear_order
	why=declared
	[ "$word" = keep ]
}

# activate makes the new release live. If a step fails, $why names it.
activate() {
	why=lingers
	stop_app || return
	require_lock
	each_shared share_path || return
	point_at "$new" forth || return
	start "$new" || return
	keeps_to_its_ports || return
	client_agrees || return
	is_serving "$new" || return
	why=commit
	[ -z "$shared" ] || sync -f "$root/releases" "$root/shared" || sync
	sync "$root" || return
	require_lock
	# This rename is the commit.
	mv "$own/pending" "$own/state"
}

# stop_failed_release keeps its log and stops it. It sets $escaped if a part of it still runs.
stop_failed_release() {
	escaped=no
	failed_log=
	case $why in lingers | shared* | port | link) return ;; esac
	keep_log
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
	check_current
	record_pending
	load_release "$new" "$next"
	if activate; then
		sync "$own"
		state=$next
		say outcome deployed
	else
		require_lock
		say failed "$why"
		stop_failed_release
		roll_back
		say_log
	fi
}

# read_plan sets $planned, $size, $hash, $rollout, $new and $next from the input.
read_plan() {
	set -- $t
	planned=$4
	size=$5
	hash=$6
	rollout=$7
	new=$9
	shift 7
	next=$*
	case $size in '' | 0?* | *[!0-9]*) refuse input ;; esac
	case $rollout in *[!0-9a-f]*) refuse input ;; esac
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
	[ ! -e "$own/pending" ] || refuse unrepaired
}

main() {
	# 1. Check the grant and the input.
	begin "$@"
	# These end nothing: the host decides the switch, whatever becomes of the connection.
	trap : HUP PIPE
	# logind may end a login's processes. It sends TERM first, which leaves time to go back.
	told_to_end=no
	pending=
	trap told_to_end=yes TERM
	read_plan

	# 2. Take the lock, and check that the folder is as it was planned for.
	lock
	read_state
	[ "$(printf %s "$state" | sha256)" = "$planned" ] || refuse changed
	check_current

	# 3. Clear up after an earlier deploy.
	find_session
	repair
	each_in "$HOME" forget_mark
	prune

	# 4. Put the new release beside the live one.
	load_release "$new" "$next"
	check_needs
	check_mv
	[ "$size" = 0 ] || stage
	if [ "$new" != none ] || [ "$live" != none ]; then
		[ -d "$root/releases/$new" ] || refuse changed
	fi
	say staged "$new"

	# 5. Switch when the client says so.
	hear_order
	order=$word
	case $order in switch | try) ;; *) give_up ;; esac
	if [ "$new" = none ]; then
		say outcome deployed
	else
		switch
	fi

	# 6. Remove what is no longer needed.
	if [ ! -e "$own/pending" ]; then
		each_in "$HOME" forget_mark
		prune
	fi
	finish
}
