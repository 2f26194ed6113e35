# shellcheck shell=sh
# Reads:  whether polkit lets this login start units or run pkexec.
# Writes: nothing, but the question starts polkit's daemon if that is not running.
# Runs:   pkcheck, which prompts only if it is told to.

check_polkit() {
	# With no bus, polkit grants nothing. With no pkcheck, there is no polkit, and the status is 127.
	[ -S /run/dbus/system_bus_socket ] || return
	for name in systemd1.manage-units policykit.exec; do
		pkcheck -a org.freedesktop.$name -p $$ >/dev/null
		tell polkit "$? $name"
	done
}
