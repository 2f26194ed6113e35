# shellcheck shell=sh
# Reads:  which tools are on the PATH.
# Writes: nothing.
# Runs:   grep.

# Helpers for the questions that ask about names, or need certain tools.

# want FIELD… keeps the names for is_wanted NAME, so that a table is read once for all of them.
want() {
	wanted=$nl
	for field; do
		decode "$field"
		wanted=$wanted$text$nl
	done
}

is_wanted() { case $wanted in *"$nl$1$nl"*) ;; *) return 1 ;; esac; }

# grep_any TEXTS ARGUMENT… searches for each line of TEXTS. BusyBox would take them for one text.
grep_any() (
	IFS=$nl
	texts=$1
	shift
	# shellcheck disable=SC2046,SC2086
	exec grep -F $(printf -- '-e\n%s\n' $texts) "$@"
)

# need TOOL… names them all, and fails, unless each is there.
need() {
	for tool; do
		if ! have "$tool"; then
			tell "needs $tool"
			return 1
		fi
	done
}
