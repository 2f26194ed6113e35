# shellcheck shell=sh disable=SC2034,SC2154
if [ -n "$wanted" ]; then apart="$apart commands"; else inline="$inline commands"; fi

# One letter a command, in order. "command -v" would also find builtins and our functions.
check_commands() {
	IFS=:
	answers=
	for name in $wanted; do
		found=n
		for folder in $P; do
			[ -f "$folder/${name##*/}" ] && [ -x "$folder/${name##*/}" ] && found=y && break
		done
		answers=$answers$found
	done
	tell commands "$answers"
}
