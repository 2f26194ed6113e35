# shellcheck shell=sh
# Reads:  the status and contents of declared files. Of contents it reports only yes or no.
# Writes: nothing.
# Runs:   date, grep, readlink, stat, tr, and sha256sum, shasum or openssl.

# describe [-L] PATH sets $status to a line of stat, to "missing", or to the reason why stat failed.
describe() {
	# shellcheck disable=SC2086
	status=$(stat $format "$@" 2>&1) && return
	case $status in
	*': No such file or directory' | *': Not a directory') status=missing ;;
	*) status="stat says ${status##*: }" ;;
	esac
}

# tell_file POSITION FIELD. For a link, the status of what it leads to follows a bar.
tell_file() {
	decode_path "$2"
	describe "$path"
	own=$status
	case $own in
	[aA]???:*) describe -L "$path" && own="$own|$status" ;;
	esac
	tell "$1 $own"
}

# tell_files FIELD… starts stat once for the paths that seem to exist, and once for the others.
# Links and odd names are asked about alone, as is every path of a batch that surprises us.
tell_files() {
	position=0 there='' there_at='' gone='' gone_at=''
	for field; do
		position=$((position + 1))
		if [ "$field" != "${field#*\\}" ] || [ -L "$field" ]; then
			tell_file $position "$field"
		elif [ -e "$field" ]; then
			there="$there $field"
			there_at="$there_at $position"
		else
			gone="$gone $field"
			gone_at="$gone_at $position"
		fi
	done
	# shellcheck disable=SC2086
	[ -z "$there" ] || tell_batch "$there_at" $there
	# shellcheck disable=SC2086
	[ -z "$gone" ] || tell_batch "$gone_at" $gone
}

# tell_batch POSITIONS PATH…. Only the error's text can tell a missing file from a closed folder or a dead mount.
tell_batch() {
	positions=$1
	shift
	paths=$*
	count=$#
	# shellcheck disable=SC2086
	lines=$(stat $format "$@" 2>&1)
	failed=$?
	IFS=$newline
	# shellcheck disable=SC2086
	set -- $lines
	IFS=' '
	for line; do
		case $failed$line in 0* | *': No such file or directory') ;; *) count= ;; esac
	done
	if [ "$count" = $# ]; then
		for position in $positions; do
			if [ $failed = 0 ]; then
				tell "$position $1"
			else
				tell "$position missing"
			fi
			shift
		done
	else
		# shellcheck disable=SC2086
		set -- $paths
		for position in $positions; do tell_file "$position" "$1" && shift; done
	fi
}

choose_format() {
	need stat || return
	format='-c %f:%u:%g:%Y:%U:%G'
	stat -c %u / >/dev/null || format='-f %Xp:%u:%g:%m:%Su:%Sg'
}

ask_files() {
	choose_format || return
	tell "now $(date +%s)"
	within $((2 * slowness)) tell_files "$@" && return
	# Some path hangs, as on a dead mount. Now each has a process of its own.
	position=0
	for field; do
		position=$((position + 1))
		{
			within $((3 * slowness)) tell_file $position "$field" ||
				tell "$position stat gave no answer in $((5 * slowness))s"
			flush
		} &
	done
	wait
}

ask_link() {
	need readlink || return
	decode_path "$1"
	decode "$2"
	leads=$(readlink "$path" && echo x)
	leads=${leads%"$newline"x}
	if [ "$leads" = "$text" ] || [ "$(readlink -f "$path")" = "$text" ]; then
		tell same
	else
		tell "other $leads"
	fi
}

# open_file FIELD sets $path, and fails unless that is a regular file that we may read.
# Reading a pipe or a device could hang, or take data from its real reader.
open_file() {
	decode_path "$1"
	if [ ! -f "$path" ]; then
		tell "error it is not a regular file, or this account can't reach it"
	elif [ ! -r "$path" ]; then
		tell 'error this account may not read it'
	elif size=$(stat -Lc %s "$path" || stat -Lf %z "$path") && [ "$size" -gt 268435456 ]; then
		tell 'error it is larger than 256 MiB'
	else
		return 0
	fi
	return 1
}

# ask_contents PATH [HOW TEXT]… only ever says yes or no.
ask_contents() {
	need grep || return
	open_file "$1" || return
	shift
	while [ $# -ge 2 ]; do
		decode "$2"
		case $1/$text in
		sha256/*) has_digest ;;
		matches/*) grep -qE -e "$text" "$path" ;;
		*"$newline"*) has_lines ;;
		*) grep -qF -e "$text" "$path" ;;
		esac
		case $? in
		0) tell 'found yes' ;;
		1) tell 'found no' ;;
		*) tell 'found error' ;;
		esac
		shift 2
	done
}

has_digest() {
	digest=$({ sha256sum || shasum -a 256 || openssl dgst -sha256 -r; } <"$path") || return 2
	[ "${digest%% *}" = "$text" ]
}

# grep would take each line of a text for a text of its own.
has_lines() {
	whole=$(tr '\000' '\001' <"$path" && echo x) || return 2
	case ${whole%x} in *"$text"*) ;; *) return 1 ;; esac
}
