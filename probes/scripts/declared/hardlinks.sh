# shellcheck shell=sh disable=SC2086,SC3013 # Every shell that we know has -ef.
# Reads:  the link counts of declared files, and the names near one that has a hard link.
# Writes: nothing.
# Runs:   find, grep, stat.

# Only a search of the whole disk could find every name of a file. This one covers where secret files are kept.

# list_linked DEPTH FOLDER prints the files there that have several names.
# A store of packages links all files that are alike, and is large.
list_linked() {
	case $2/ in */node_modules/* | /nix/store/* | /gnu/store/*) return ;; esac
	find "$2/" -xdev -maxdepth "$1" \( -name node_modules -o -path '/nix/*' -o -path '/gnu/*' \) -prune -o \
		-type f -links +1 -print
}

# list_linked_near PATH… looks around each folder on the way to the paths, in the account's home and in /etc.
list_linked_near() {
	searched=$nl
	for folder; do
		while folder=${folder%/*} && [ -n "$folder" ]; do
			case $searched in *"$nl$folder$nl"*) break ;; esac
			searched=$searched$folder$nl
			list_linked 2 "$folder"
		done
	done
	list_linked 3 "${HOME:-/nonexistent}"
	list_linked 3 /etc
}

# refuse_hard_links PATH… says so, and fails, if one is a secret file under another name. Each path is absolute.
refuse_hard_links() {
	IFS=$nl
	for count in $(stat -Lc %h "$@" || stat -Lf %l "$@"); do
		if [ "$count" != 1 ] && [ -s "$1" ]; then set -- "$@" "$1"; fi
		shift
	done
	IFS=' '
	[ $# -gt 0 ] || return 0
	if [ -z "$(find "$1" -xdev -maxdepth 0 -links +0)" ]; then
		tell 'needs a find that has -links, to follow a hard link'
		return 1
	fi
	IFS=$nl
	for other in $(list_linked_near "$@" | while IFS= read -r name; do printf '%s/\n' "$name"; done | only_secrets); do
		for file; do
			[ "$file" -ef "${other%/}" ] || continue
			tell "secret ${other%/}"
			return 1
		done
	done
	IFS=' '
}
