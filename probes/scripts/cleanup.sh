# shellcheck shell=sh
# Reads:  the temp folder, and the names of deploy marks in the home.
# Writes: removes the folders that dead smoke runs left, if the input is "remove".
# Runs:   rm.

remove() {
	rm -rf "$1"
	if [ -e "$1" ]; then
		say kept "$1"
	else
		say removed "$1"
	fi
}

list() { say leftover "$1"; }

prepare() { :; }

# Only a deploy or a rollback may repair a switch whose script has died, so it is just named.
name_dead_deploys() {
	set +f
	for mark in "$HOME"/.spark-remote-deploy-*@*; do
		pid=${mark%@*}
		if [ -e "$mark" ] && ! is_running "${pid##*-}"; then say deploy "${mark##*@}"; fi
	done
}

work() {
	name_dead_deploys
	[ -r "$tmp" ] || say unlistable "$tmp"
	if [ "$input" = remove ]; then
		each_leftover remove
	else
		each_leftover list
	fi
}

tidy() { :; }
