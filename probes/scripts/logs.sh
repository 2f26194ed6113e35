# shellcheck shell=sh
# Reads:  the last 50 lines of each file or unit that the target lists under logs.
# Writes: nothing.
# Runs:   fold, id, journalctl, ls, readlink, sed, systemctl show, tail, tr.

# Whoever holds a locked key may use another client, so a secret file must be refused here. The listed path
# is known to be none. What is left to check is where it leads, since a service can often write to its log folder.

# A shell's variable can't hold a NUL, so this stands for one.
nul=$(printf '\001')

# last_bytes prints the end of its input, and then an x, which keeps the last newline. A failed read looks binary.
last_bytes() { { tail -c 65536 || printf '?\000'; } | tr '\000' '\001' && echo x; }

# tell_lines TEXT sends a long line whole, in pieces, since half a secret can't be recognised.
# A piece ends in + if the line goes on, and else in a dot.
tell_lines() {
	IFS=$nl
	for line in $1; do
		if [ ${#line} -gt 2000 ]; then
			pieces=$(printf '%s\n' "$line" | fold -b -w 2000) || tell 'needs fold'
			for piece in $pieces; do tell "line $piece+"; done
			line=
		fi
		tell "line $line."
	done
}

# tell_masked TEXT hides the values of the env files that were found for this log.
tell_masked() {
	IFS=$nl
	# shellcheck disable=SC2086
	if [ -n "$unmaskable" ]; then
		tell "error $unmaskable"
	elif [ -z "$env_files" ] || [ -z "$1" ]; then
		tell_lines "$1"
	elif masked=$(printf '%s\n' "$1" | mask_values $env_files) && [ -n "$masked" ]; then
		tell_lines "$masked"
	else
		tell "error the values of its env file could not be masked, which needs awk"
	fi
}

# tell_end TEXT takes what last_bytes printed. A log that was truncated under its writer has NULs before a line.
tell_end() {
	end=${1%x}
	[ -n "$end" ] || return 0
	# The first line of a larger log was cut.
	if [ ${#end} -ge 65536 ]; then
		case $end in
		"$nul"*) ;;
		*"$nl"?*) end=${end#*"$nl"} ;;
		*)
			tell 'error its last line is longer than 64 KiB'
			return
			;;
		esac
	fi
	lines=$(printf %s "$end" | tail -n 50 | sed "s/^$nul*//") || tell 'needs sed'
	case ${lines:-$end} in
	*"$nul"*) tell "error it is not text, or it can't be read" ;;
	*) tell_masked "$lines" ;;
	esac
}

# has_log_name FILE is true of the listed name and of NAME.log, each with or without a number or a date after it.
has_log_name() {
	name=${1##*/}
	[ "$name" != "${path##*/}" ] || return 0
	case ${name%"${name##*[!0-9._-]}"} in
	.*) return 1 ;;
	"${path##*/}" | *.log | *.log.INFO | *.log.WARNING | *.log.ERROR) return 0 ;;
	esac
	return 1
}

# stays_a_log is true if $real is in the listed folder, and a link to that folder leads to a folder of logs.
stays_a_log() {
	has_log_name "$real" || return
	[ "${real%/*}" != "${path%/*}" ] || return 0
	[ "${real%/*}" = "$(readlink -f "${path%/*}")" ] || return
	case $real in
	*/.* | */secrets/*) return 1 ;;
	*/log/* | */logs/*) return 0 ;;
	esac
	return 1
}

# has_only_log_names FILE is true unless a hard link gives it a name that is not that of a log beside $real.
has_only_log_names() {
	file=$1
	# shellcheck disable=SC2046
	set -- $(ls -dLn "$file")
	[ "$2" != 1 ] || return 0
	names=0
	set +f
	for each in "${real%/*}"/*; do
		# shellcheck disable=SC3013
		if [ "$each" -ef "$file" ] && [ ! -L "$each" ] && has_log_name "$each"; then names=$((names + 1)); fi
	done
	set -f
	[ "$2" = $names ]
}

# tell_open_log reads stdin. Linux tells which file that is, so a link that is put in place after the checks is seen.
tell_open_log() {
	opened=/proc/self/fd/0
	[ -L $opened ] || opened=$real
	if ! has_only_log_names "$opened"; then
		tell 'error it has a hard link that is not a log beside it'
	elif [ "$(readlink -f "$opened")" != "$real" ]; then
		tell 'error it was replaced just then; try again'
	elif end=$(last_bytes); then
		tell_end "$end"
	else
		tell 'needs tail and tr'
	fi
}

ask_log_file() {
	# The home itself may lie behind a link.
	HOME=$(readlink -f "${HOME:-/nonexistent}")
	decode_path "$1"
	real=$(readlink -f "$path")
	tell "real $real"
	if [ ! -e "$path" ]; then
		tell "error it does not exist, or this account can't reach it"
	elif [ ! -f "$path" ]; then
		# Reading a pipe or a device could hang, or take data from its real reader.
		tell 'error it is not a regular file'
	elif [ ! -r "$path" ]; then
		tell 'error this account may not read it'
	elif [ -z "$real" ]; then
		tell 'needs a readlink that has -f'
	elif ! stays_a_log; then
		tell "error it leads by a link to $real; list that path instead"
	else
		find_app_env_files "$path"
		find_app_env_files "$real"
		tell_open_log <"$real" || tell "error it can't be opened"
	fi
}

# journal OPTION… prints nothing both for an empty journal and for one that the account may not read.
journal() { journalctl --no-pager -q -o short-iso "$@" | last_bytes; }

ask_log_unit() {
	decode "$1"
	if ! have journalctl; then
		tell 'error there is no journal here; list the file that the service writes'
		return
	fi
	manager=--system
	end=$(journal --system -n 50 -u "$text")
	if [ -z "${end%x}" ]; then
		manager=--user
		end=$(journal -n 50 --user-unit "$text")
	fi
	if [ -n "${end%x}" ]; then
		find_unit_env_files $manager "$text"
		tell_end "$end"
	elif end=$(journal --system -n 1) && [ -n "${end%x}" ]; then
		[ "$(systemctl show -p LoadState -- "$text")" != LoadState=not-found ] || tell 'error there is no such unit'
	else
		tell "closed $(id -un)"
		tell 'error this account may not read the journal, or none is kept'
	fi
}
