# shellcheck shell=sh
# Reads:  where the names of declared files lead.
# Writes: nothing.
# Runs:   grep, readlink, and what hardlinks.sh runs.

# Whoever holds a key sees each answer as it was sent. So it is the host that must refuse to search a secret file.
# The client fills these in from its one list of such files, when it puts the probe together.
secret_names='@SECRET@'
harmless_names='@HARMLESS@'

# only_secrets keeps the paths of secret files. Each line of its input is a path with a slash after it.
only_secrets() { grep -iE -e "$secret_names" | grep -viE -e "$harmless_names"; }

# find_secret PATH… sets $secret to the first path of a secret file, or to nothing.
# The last line is always found, so that a grep which fails does not pass for one that found none.
find_secret() {
	secret=$(printf '%s/\n' "$@" /.env | only_secrets)
	case $secret in
	/.env/) secret= ;;
	*"$nl/.env/") secret=${secret%%/"$nl"*} ;;
	*) tell "error grep can't tell which files are secret" && return 1 ;;
	esac
}

# refuse_secrets PATH… says so, and fails, if one is a secret file.
refuse_secrets() {
	find_secret "$@" || return
	[ -n "$secret" ] || return 0
	tell "secret $secret"
	return 1
}

# find_real_path NAME sets $real to the path without links of a name in the current folder, which cd -P has entered.
find_real_path() {
	real=${PWD%/}/${1#./}
	[ -L "$1" ] || return 0
	need readlink || return
	real=$(readlink -f "$1") && return
	tell "error readlink can't tell where a link leads"
	return 1
}

# hides_no_secret fails if $path leads to a secret file, and does not look like one. No manifest was then asked.
hides_no_secret() {
	if ! cd -P "${path%/*}/"; then
		tell "error this account can't enter its folder"
		return 1
	fi
	find_real_path "./${path##*/}" || return
	if [ "$real" = "$path" ] && [ "$(stat -c %h "$path")" = 1 ]; then return 0; fi
	find_secret "$path" || return
	[ -z "$secret" ] || return 0
	refuse_secrets "$real" && refuse_hard_links "$real"
}

# holds_no_secret NAME… fails if an entry of the current folder, which is $path, is a secret file or leads to one.
holds_no_secret() {
	for entry; do
		shift
		find_real_path "$entry" || return
		set -- "$@" "$real"
		[ "$real" = "$path${entry#./}" ] || set -- "$@" "$path${entry#./}"
	done
	refuse_secrets "$@" && refuse_hard_links "$@"
}
