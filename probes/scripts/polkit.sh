# shellcheck shell=sh
# Reads:  whether polkit lets this login start units or run pkexec.
# Writes: nothing, but the question starts polkit's daemon if that is not running.
# Runs:   pkcheck, which prompts only if it is told to.

check_polkit() {
	have pkcheck || return
	for name in systemd1.manage-units policykit.exec; do
		pkcheck -a org.freedesktop.$name -p $$ >/dev/null
		tell polkit "$? $name"
	done
}
