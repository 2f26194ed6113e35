# shellcheck shell=sh disable=SC2086
# Reads:  the app's state, locks and releases, the free space, and the mode and hash of the env file.
# Writes: nothing.
# Runs:   df, find, readlink, sed, stat, wc.

# The input ends with "live" or "all", for the releases whose files are checked, and then with the
# settings of the release that is planned, if there is one.

object() { say obstacle "$1"; }

is_rollback() { false; }

say_if_locked() {
	if is_from_here "$1"; then
		is_alive "$1" && say locked yes
	else
		is_renewed "$1" 3 && say locked yes
	fi
}

say_present() {
	say present "$1"
	! has_list "$1" || say listed "$1"
}

report_releases() {
	each_in "$own/locks" say_if_locked
	[ ! -e "$own/pending" ] || say pending yes
	read_state
	say digest "$(printf %s "$state" | sha256)"
	for word in $state; do say state "$word"; done
	each_in "$root/releases" say_present
	say current "$(readlink "$root/current")"
	check_current
}

# With no list, the most that we can tell is how many files there are, and which are newer than the last switch.
report_files() {
	if has_list "$1"; then
		compare "$1" differences | say_each file "$1"
	elif [ "$1" = "$live" ] && [ -d "$root/releases/$1" ]; then
		say count "$(find "$root/releases/$1" -xdev -type f | wc -l)"
		(cd "$root/releases/$1" && find . -xdev -type f -newer "$own/state" ! -name '*.pyc') |
			sed 's|^\./|added |' | say_each file "$1"
	fi
}

# report_room looks at the app's folder, or at the nearest one above it that exists.
report_room() {
	check_writable
	folder=$root
	while [ -n "$folder" ] && [ ! -d "$folder" ]; do folder=${folder%/*}; done
	[ -d "$root" ] || [ -w "${folder:-/}" ] || object "read-only ${folder:-/}"
	say df "$(df -Pk "${folder:-/}" | sed -n 's/.* \([0-9][0-9]*\)  *[0-9]*%.*/\1/p')"
}

report_health() {
	find_session
	load_release "$live" "$state"
	# An app that hangs must leave time for the rest, or it could not be rolled back.
	patience=$((seconds / 3 + 1))
	[ "$health_timeout" -gt $patience ] || patience=$health_timeout
	if ! is_running || ! is_healthy $patience; then say down "$why"; fi
	if [ -n "$env_file" ] && env_was_edited; then say env-edited yes; fi
	live_runner=$runner
}

# shellcheck disable=SC3013
env_was_edited() {
	if [ -L "$own/env" ]; then
		[ "$(readlink "$own/env")" != "$(sha256 <"$env_file")" ]
	else
		[ "$env_file" -nt "$own/state" ]
	fi
}

may_hold_its_port() { [ "$live_runner" = systemd ] || [ -e "$own/pending" ] || [ -n "$(members)" ]; }

check_planned_release() {
	load_settings "$1"
	check_needs
	if is_port_taken && ! may_hold_its_port; then object port; fi
	[ -n "$env_file" ] || return 0
	case $(stat -Lc %a "$env_file") in *[!0]) say env-open yes ;; esac
}

main() {
	begin "$@"
	set -- $t
	report_releases
	if [ "$4" = all ]; then
		each_in "$root/releases" report_files
	else
		report_files "$live"
	fi
	report_room
	report_health
	[ -z "$5" ] || check_planned_release "$5"
	finish
}
