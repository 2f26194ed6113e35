# shellcheck shell=sh disable=SC2034,SC2154,SC2086,SC2015,SC2209
# The input ends with: the digest of the state that was planned for, the archive's size and
# hash, and the next state. The size is 0 for a release that is here already. A next state
# with no live release only asks for the repair of a first deploy.
#
# The next state waits in the file "pending" during a switch. Renaming that file is the commit.
# A pending file with no living lock means that the switch was interrupted.

now() { read -r clock _ </proc/uptime && clock=${clock%.*}; }
start_clock() { now && deadline=$((clock + $1)); }
has_time() { now && [ $clock -le $deadline ]; }

# A lock is an empty file that is named for its holder, so it ends with that process, and no
# child inherits it. Each contender makes its own, and holds the lock if it then sees no other.
lock() {
	mkdir -p "$root" && { [ -d "$own" ] || mkdir -m 700 "$own" || [ -d "$own" ]; } || refuse write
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
	is_alive "$1" || { rm -f "$own/locks/$1" && return; }
	[ "${1%%-*}" -gt $$ ] || refuse locked
	rival=yes
}

# hear sets $word to the client's next one. It is empty if the client has gone, or is silent for two minutes.
hear() {
	# shellcheck disable=SC2016
	word=$(timeout 120 /bin/sh -c 'while read -r from word; do [ "$from" = "$0" ] && echo "$word" && break; done' "$nonce")
}

# tar can exit 0 on an archive that was cut, so only the hash says that all of it came.
stage() {
	mkdir "$own/incoming-$nonce" || refuse write
	say send "$size"
	hear
	[ "$word" = archive ] || give_up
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

remove() { rm -rf "$1" || { chmod -R u+rwX "$1" && rm -rf "$1"; }; }

# prune removes our scraps, and the releases that the state does not list.
prune() {
	each_in "$own" prune_scrap
	each_in "$root/releases" prune_release
}

prune_scrap() { case $1 in incoming-* | to-* | next) remove "$own/$1" ;; esac; }

prune_release() {
	case $1 in *[!0-9a-f]*) return ;; ????????????????) ;; *) return ;; esac
	case $state in *" $1,"*) ;; *) remove "$root/releases/$1" || say unpruned "$1" ;; esac
}

prepare_link() { [ -L "$own/to-$1" ] || ln -s "releases/$1" "$own/to-$1"; }

point_at() {
	if [ "$1" = none ]; then rm -f "$root/current"; else prepare_link "$1" && mv -T "$own/to-$1" "$root/current"; fi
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
	start_clock "$patience"
	while :; do
		is_running || { why=exited && return 1; }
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
		case :$public: in *":${socket%:*}:"*) ;; *) why="public ${socket%:*}" && return 1 ;; esac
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

switch() {
	printf '%s\n' "$next" >"$own/next" && prepare_link "$new" || give_up write
	[ "$live" = none ] || prepare_link "$live" || give_up write
	sync "$own/next" "$root/releases"
	ln -s "$own/pending" "$HOME/.spark-remote-deploy-$$@$app"
	mv "$own/next" "$own/pending" || give_up write
	sync "$own"
	load_release "$new" "$next"
	why=link
	if point_at "$new" && restart "$new" && keeps_to_its_ports && why=commit && sync "$root" && mv "$own/pending" "$own/state"; then
		sync "$own"
		state=$next
		say outcome deployed
		return
	fi
	say failed "$why"
	escaped=no
	case $why in port | link) ;; *)
		say_log
		stop_app
		# A process that left its session and its environment can't be found, but its ports can.
		! is_port_taken && keeps_to_its_ports || escaped=yes
		;;
	esac
	if go_back && why=escaped && [ $escaped = no ]; then
		say outcome rolled_back
	else
		say failed-back "$why"
		say outcome rollback_failed
	fi
}

main() {
	begin "$@"
	# These end nothing: the host decides the switch, whatever becomes of the connection.
	trap : HUP PIPE
	set -- $t
	planned=$4 size=$5 hash=$6 new=$8
	shift 6
	next=$*
	case $size in '' | 0?* | *[!0-9]*) refuse input ;; esac
	case $new in none) ;; *[!0-9a-f]*) refuse input ;; ????????????????) ;; *) refuse input ;; esac

	lock
	read_state
	[ "$(printf %s "$state" | sha256)" = "$planned" ] || refuse changed
	find_session
	if [ -e "$own/pending" ]; then
		if go_back; then say repaired yes; else say repaired "$why"; fi
		[ ! -e "$own/pending" ] || refuse write
	fi
	each_in "$HOME" forget_mark
	prune
	load_release "$new" "$next"
	check_needs
	[ "$size" = 0 ] || stage
	[ -d "$root/releases/$new" ] || [ "$new$live" = nonenone ] || refuse changed
	say staged "$new"
	hear
	while [ "$word" = wait ]; do hear; done
	[ "$word" = switch ] || give_up
	if [ "$new" = none ]; then say outcome deployed; else switch; fi
	each_in "$HOME" forget_mark
	[ -e "$own/pending" ] || prune
	finish
}
