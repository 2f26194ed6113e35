# shellcheck shell=sh
# Reads:  the contents of declared files. It reports only yes or no.
# Writes: nothing.
# Runs:   grep, stat, tr, and sha256sum, shasum or openssl.

# can_read PATH… says why, and fails, unless each is a regular file that we may read.
# Reading a pipe or a device could hang, or take data from its real reader.
can_read() {
	for each; do
		case $each in ./*) it=${each#./} ;; *) it=it ;; esac
		if [ ! -f "$each" ]; then
			tell "error $it is not a regular file, or this account can't reach it"
			return 1
		elif [ ! -r "$each" ]; then
			tell "error this account may not read $it"
			return 1
		fi
	done
	sizes=$(stat -Lc %s "$@" || stat -Lf %z "$@")
	IFS=$nl
	for size in $sizes; do
		if [ "$size" -gt 268435456 ]; then
			tell 'error a file is larger than 256 MiB'
			return 1
		fi
	done
	IFS=' '
}

# choose_pattern_file sets $patterns to this grep's name for stdin. A text must not be an argument, which any
# account can read. A grep that read no pattern would find nothing, so it must first find one that fits any file.
choose_pattern_file() {
	need grep || return
	for patterns in - /dev/stdin; do
		echo . | grep -q -f $patterns /bin/sh /etc/passwd && return
	done
	tell 'needs a grep that reads patterns from a pipe'
	return 1
}

can_search() { choose_pattern_file && can_read "$@"; }

# search HOW PATH… prints the files that have $text. Its status is grep's.
search() {
	how=$1
	shift
	case $how/$text in
	sha256/*) has_digest "$1" ;;
	matches/*) printf '%s\n' "$text" | grep -lE -f "$patterns" "$@" ;;
	*"$nl"*) has_lines "$@" ;;
	*) printf '%s\n' "$text" | grep -lF -f "$patterns" "$@" ;;
	esac
}

has_digest() {
	digest=$({ sha256sum || shasum -a 256 || openssl dgst -sha256 -r; } <"$1") || return 2
	[ "${digest%% *}" = "$text" ]
}

# grep would take each line of a text for a text of its own.
has_lines() {
	for each; do
		whole=$(tr '\000' '\001' <"$each" && echo x) || return 2
		case ${whole%x} in *"$text"*) printf '%s\n' "$each" && return ;; esac
	done
	return 1
}

# tell_searches 'HOW FIELD…' PATH… says for each text whether some file has it. A path that starts with ./ is named.
tell_searches() {
	searches="$1 "
	shift
	while [ -n "$searches" ]; do
		how=${searches%% *}
		searches=${searches#* }
		decode "${searches%% *}"
		searches=${searches#* }
		holders=$(search "$how" "$@")
		case $?:$holders in
		0:./*) tell "found yes ${holders#./}" ;;
		0:*) tell 'found yes' ;;
		1:*) tell 'found no' ;;
		*) tell 'found error' ;;
		esac
	done
}

# ask_contents PATH [HOW TEXT]…
ask_contents() {
	decode_path "$1"
	shift
	can_search "$path" || return
	hides_no_secret || return
	tell_searches "$*" "$path"
}
