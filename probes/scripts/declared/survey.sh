# shellcheck shell=sh disable=SC2086
# Reads:  the mounts with their free space, and the units that are active.
# Writes: nothing.
# Runs:   cat, sed, stat, systemctl list-units.

# These are for learn, which has no names to ask about.

# each_mount FUNCTION calls it with the path, the type and the options.
each_mount() {
	if ! table=$(cat /proc/self/mounts); then
		tell "error /proc/self/mounts can't be read"
		return
	fi
	action=$1
	IFS=$nl
	for line in $table; do
		IFS=' '
		set -- $line
		"$action" "$2" "$3" "$4"
	done
}

tell_mount() { tell "mount $*"; }

ask_all_mounts() { each_mount tell_mount; }

keep_wanted_mount() {
	is_wanted "$2" || return 0
	case $1 in
	*\\*) decode "$(printf %s "$1" | sed 's/\\/\\0/g')" ;;
	*) text=$1 ;;
	esac
	points=$points$text$nl
}

# ask_all_space TYPE… tells the figures of ask_space, and then the path.
ask_all_space() {
	need stat || return
	want "$@"
	points=''
	each_mount keep_wanted_mount
	IFS=$nl
	[ -n "$points" ] || return 0
	for line in $(stat -f -c "$space_format %n" $points); do tell "space $line"; done
}

# describe_active_units leaves out those of systemd itself and of logins.
describe_active_units() {
	table=$(systemctl $scope list-units --type=service,timer,socket,path --state=active --plain --no-legend --full) ||
		return
	set --
	IFS=$nl
	for line in $table; do
		case $line in systemd-* | user@* | user-runtime-dir@* | *getty@*) continue ;; esac
		tell "active ${line%% *}"
		set -- "$@" "${line%% *}"
	done
	describe_units "$@"
}

ask_all_services() {
	if ! openrc_runs; then
		use_system_manager
		describe_active_units || tell_why_systemd_is_silent
		return
	fi
	set +f
	for link in /etc/runlevels/default/*; do
		[ -e "/run/openrc/started/${link##*/}" ] || continue
		tell "active ${link##*/}"
		set -- "$@" "${link##*/}"
	done
	set -f
	describe_scripts "$@"
}

# Unless the account lingers, its units run only because we have logged in.
ask_all_user_services() {
	use_user_manager
	[ -e "/var/lib/systemd/linger/$account" ] || return 0
	describe_active_units || tell "error the account's own systemd does not answer"
}
