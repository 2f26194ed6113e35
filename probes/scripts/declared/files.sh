# shellcheck shell=sh
# Reads:  the status of declared files.
# Writes: nothing.
# Runs:   date, readlink, stat.

# means_missing REASON. Each stat has words of its own, so unknown ones are compared with what
# it says of two paths that can't exist. If it says the same of both, its words tell nothing.
means_missing() {
	case $1 in 'No such file or directory'* | 'Not a directory'*) return 0 ;; esac
	no_file=$(stat "/spark-remote-$nonce" 2>&1)
	no_folder=$(stat /dev/null/x 2>&1)
	[ "${no_file##*: }" != "${no_folder##*: }" ] || return
	[ "$1" = "${no_file##*: }" ] || [ "$1" = "${no_folder##*: }" ]
}

# describe [-L] PATH sets $status to a line of stat, to "missing", or to the reason why stat failed.
describe() {
	# shellcheck disable=SC2086
	status=$(stat $format "$@" 2>&1) && return
	if means_missing "${status##*: }"; then
		status=missing
	else
		status="stat says ${status##*: }"
	fi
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
	IFS=$nl
	# shellcheck disable=SC2086
	set -- $lines
	IFS=' '
	for line; do
		case $failed:${line##*: } in 0:* | *':No such file or directory'*) ;; *) count= ;; esac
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
	format='-c %f:%u:%g:%Y:%U:%G:%s'
	stat -c %u / >/dev/null || format='-f %Xp:%u:%g:%m:%Su:%Sg:%z'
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
	leads=${leads%"$nl"x}
	if [ "$leads" = "$text" ] || [ "$(readlink -f "$path")" = "$text" ]; then
		tell same
	else
		tell "other $leads"
	fi
}
