# shellcheck shell=sh
# Reads:  the names in a declared folder that fit a pattern, and the status of the newest.
# Writes: nothing.
# Runs:   date, ls, stat, and what contents.sh and secret.sh run.

# enter_folder FIELD says why, and fails, unless the folder can be listed. A pattern would take any error for no match.
enter_folder() {
	decode_path "$1"
	describe -L "$path"
	case $status in
	4???:*) ;;
	missing | [0-9a-fA-F][0-9a-fA-F][0-9a-fA-F][0-9a-fA-F]:*) tell nofolder && return 1 ;;
	*) tell "error $status" && return 1 ;;
	esac
	cd -P "$path" && { ls -f . || ls .; } >/dev/null && return
	tell "error this account can't list the folder"
	return 1
}

# count_entry NAME adds to $count, and keeps $newest. It fails if the entry is there and has no status.
count_entry() {
	if [ -e "$1" ]; then
		# shellcheck disable=SC3013
		if [ -z "$newest" ] || [ "$1" -nt "$newest" ]; then newest=$1; fi
		count=$((count + 1))
		return
	fi
	describe "$1"
	case $status in
	# It has just been removed, or it is the pattern itself, which the shell leaves when nothing fits.
	missing) return 0 ;;
	[aA]???:*) tell "error ${1#./} is a link that leads nowhere, or where this account can't look" ;;
	*) tell "error $status" ;;
	esac
	return 1
}

# ask_folder FOLDER PATTERN MOST SECRETS [HOW TEXT]…. The client has put each special character but * and ? in
# brackets. Unless SECRETS is "allowed", no file is searched if one of them is secret.
ask_folder() {
	choose_format || return
	need ls || return
	enter_folder "$1" || return
	decode "$2"
	most=$3
	secrets=$4
	shift 4
	texts=$*
	# shellcheck disable=SC3040
	[ -z "${KSH_VERSION-}" ] || set +o braceexpand
	IFS=
	set +f
	# shellcheck disable=SC2086
	set -- ./$text
	set -f
	IFS=' '
	if [ $# -gt "$most" ]; then
		tell "error more than $most files match; narrow the pattern"
		return
	fi
	count=0 newest=''
	for entry; do
		case $entry in ./. | ./..) continue ;; esac
		count_entry "$entry" || return
	done
	tell "count $count"
	[ $count -gt 0 ] || return
	describe -L "$newest"
	tell "status $status"
	tell "newest ${newest#./}"
	tell "now $(date +%s)"
	[ -n "$texts" ] || return
	for entry; do
		shift
		case $entry in ./. | ./..) continue ;; esac
		set -- "$@" "$entry"
	done
	can_search "$@" || return
	[ "$secrets" = allowed ] || holds_no_secret "$@" || return
	tell_searches "$texts" "$@"
}
