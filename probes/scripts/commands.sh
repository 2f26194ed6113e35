# shellcheck shell=sh
# Reads:  which of the wanted commands are on the login PATH.
# Writes: nothing.
# Runs:   nothing.

# One letter a command, in order. "command -v" would also find builtins and our functions.
check_commands() {
	IFS=:
	answers=
	for name in $wanted; do
		found=n
		for folder in $P; do
			if [ -f "$folder/${name##*/}" ] && [ -x "$folder/${name##*/}" ]; then
				found=y
				break
			fi
		done
		answers=$answers$found
	done
	tell commands "$answers"
}
