# shellcheck shell=sh disable=SC2034,SC2154,SC2086
# The input ends with the settings of the release that is planned, if there is one.

say_if_locked() { is_alive "$1" && say locked yes; }

say_present() { say present "$1"; }

main() {
	begin "$@"
	each_in "$own/locks" say_if_locked
	[ ! -e "$own/pending" ] || say pending yes
	read_state
	say digest "$(printf %s "$state" | sha256)"
	for word in $state; do say state "$word"; done
	each_in "$root/releases" say_present
	say current "$(readlink "$root/current")"

	folder=$root
	while [ -n "$folder" ] && [ ! -d "$folder" ]; do folder=${folder%/*}; done
	[ -w "${folder:-/}" ] || say unwritable yes
	say df "$(df -Pk "${folder:-/}" | sed -n 's/.* \([0-9][0-9]*\)  *[0-9]*%.*/\1/p')"

	find_session
	load_release "$live" "$state"
	if ! is_running; then
		say down exited
	elif ! is_healthy; then
		say down "$why"
	fi
	had_process=no
	if [ "$runner" != none ] && is_running || [ -e "$own/pending" ]; then had_process=yes; fi

	set -- $t
	[ -n "$4" ] || finish
	load_settings "$4"
	check_needs
	[ $had_process = yes ] || ! is_port_taken || refuse port
	case $(stat -Lc %a "$env_file") in *[!0]) say env-open yes ;; esac
	finish
}
