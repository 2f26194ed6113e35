# shellcheck shell=sh
# Reads:  the mounts, and the services that are enabled and running.
# Writes: nothing.
# Runs:   systemctl list-units and list-unit-files.

# These are for learn, which has no names to ask about.

ask_all_mounts() { each_mount tell_mount; }

# Only enabled services count. The others come and go on demand.
ask_all_services() {
	if openrc_runs; then
		set +f
		for file in /etc/runlevels/default/*; do
			[ -e "/run/openrc/started/${file##*/}" ] && tell "service ${file##*/}"
		done
		return
	fi
	if ! running=$(systemctl list-units --type=service --state=running --plain --no-legend --full); then
		tell 'error neither systemd nor OpenRC answers here'
		return
	fi
	enabled=$(systemctl list-unit-files --type=service --state=enabled --no-legend --full)
	IFS=$newline
	for line in $running; do
		case $newline$enabled in *"$newline${line%% *} "*) tell "service ${line%% *}" ;; esac
	done
}
