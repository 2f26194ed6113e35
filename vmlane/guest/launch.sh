# shellcheck shell=sh
# Reads:  the job on descriptor 4.
# Writes: nothing.
# Runs:   the command.

# Starts the command, as the plain user and inside its root. Descriptor 4 has the job: a line that
# names the folders, and then for each value a line "KIND LINES" and its lines. No value is ever
# read as shell code. Our names start with sr_, which no variable's may.
read -r _ <&4
while read -r sr_kind sr_lines <&4; do
	IFS= read -r sr_value <&4
	while [ $((sr_lines -= 1)) -gt 0 ]; do
		IFS= read -r sr_line <&4
		sr_value="$sr_value
$sr_line"
	done
	case $sr_kind in
	folder) cd "$sr_value" || exit 125 ;;
	variable) export "${sr_value?}" ;;
	argument) set -- "$@" "$sr_value" ;;
	esac
done
exec "$@" 4<&-
