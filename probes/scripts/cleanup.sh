# shellcheck shell=sh
# Reads:  the temp folder.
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

work() {
	[ -r "$tmp" ] || say unlistable "$tmp"
	if [ "$input" = remove ]; then
		each_leftover remove
	else
		each_leftover list
	fi
}

tidy() { :; }
