# shellcheck shell=sh disable=SC2086
# Reads:  the app's state, locks and releases, the free space, and the mode of the env file.
# Writes: nothing.
# Runs:   df, readlink, sed, stat.

# The input ends with the settings of the release that is planned, if there is one.

say_if_locked() { is_alive "$1" && say locked yes; }

say_present() { say present "$1"; }

report_releases() {
	each_in "$own/locks" say_if_locked
	[ ! -e "$own/pending" ] || say pending yes
	read_state
	say digest "$(printf %s "$state" | sha256)"
	for word in $state; do say state "$word"; done
	each_in "$root/releases" say_present
	say current "$(readlink "$root/current")"
}

# report_room looks at the app's folder, or at the nearest one above it that exists.
report_room() {
	folder=$root
	while [ -n "$folder" ] && [ ! -d "$folder" ]; do folder=${folder%/*}; done
	[ -w "${folder:-/}" ] || say unwritable yes
	say df "$(df -Pk "${folder:-/}" | sed -n 's/.* \([0-9][0-9]*\)  *[0-9]*%.*/\1/p')"
}

# report_health sets $had_process if the app itself may hold its port.
report_health() {
	find_session
	load_release "$live" "$state"
	if ! is_running; then
		say down exited
	elif ! is_healthy; then
		say down "$why"
	fi
	had_process=no
	if [ "$runner" != none ] && is_running; then had_process=yes; fi
	if [ -e "$own/pending" ]; then had_process=yes; fi
}

check_planned_release() {
	set -- $t
	[ -n "$4" ] || return 0
	load_settings "$4"
	check_needs
	if [ $had_process = no ] && is_port_taken; then refuse port; fi
	case $(stat -Lc %a "$env_file") in *[!0]) say env-open yes ;; esac
}

main() {
	begin "$@"
	report_releases
	report_room
	report_health
	check_planned_release
	finish
}
