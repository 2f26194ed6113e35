# shellcheck shell=sh disable=SC2016
# Reads:  systemd's state, and a fixed list of properties of the units that have failed or were just started.
# Writes: nothing.
# Runs:   systemctl, find, awk.

check_units() {
	[ -d /run/systemd/system ] || return
	tell systemd "$(systemctl is-system-running 2>&1)"
	table=$(systemctl list-units --plain --no-legend --state=failed,auto-restart) || return
	# Between its crashes a unit looks healthy. To ask every unit for its restarts is slow, so only those are
	# asked that started in the last five minutes. Our own login starts the two units of a user.
	IFS=$nl
	set --
	for line in $table $(find /run/systemd/units -mmin -5 -name '*.service' ! -name '*:user*@*'); do
		line=${line#/*:}
		set -- "$@" "${line%% *}"
	done
	table=
	if [ $# != 0 ]; then
		table=$(systemctl show -p Id,SubState,Result,ExecMainStatus,NRestarts,StateChangeTimestamp -- "$@") || return
		table=$(printf %s "$table" | awk -v RS= '/=failed|=auto-|Restarts=[1-9]/{$1=$1;print}') || return
	fi
	tell_lines unit "$table"
}
