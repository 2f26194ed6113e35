# shellcheck shell=sh disable=SC2086,SC2046
# Reads:  the name, state, account, age and command line of processes. No part of a command line is reported.
# Writes: nothing.
# Runs:   grep, sed, sort, tr.

# A host may have thousands of processes. So grep picks the candidates, and nothing is started for each one.

# find_candidates TEXTS sets $candidates to the processes whose name or command line holds one of the lines.
find_candidates() {
	need grep sed sort tr || return
	if [ ! -r /proc/self/status ] || ! cd /proc; then
		tell 'error this system has no /proc'
		return 1
	fi
	IFS=$nl
	set +f
	set -- "$1" -l -s [0-9]*/comm [0-9]*/cmdline self/fd/0
	set -f
	# Processes end meanwhile, so grep's status says nothing. Its own input holds the texts, and comes last.
	candidates=$(printf '%s\n' "$1" | grep_any "$@" | sed 's|/.*||' | sort -u)
	if [ "${candidates##*"$nl"}" != self ]; then
		tell "error /proc can't be searched"
		return 1
	fi
}

# command_words [OPTION…] prints "PID/cmdline:WORD" for each word of the candidates' command lines.
command_words() {
	set -- "$@" -e '' $(printf '%s/cmdline\n' $candidates)
	if grep -q -z -e '' self/cmdline; then
		grep -a -s -H -z "$@" | tr '\n\000' ' \n'
	else
		# BusyBox's grep ends a line at a NUL by itself.
		grep -s -H "$@"
	fi
}

# Our own probes are no evidence that sh, sleep or curl runs. Their group's leader says what they are.
is_ours() {
	[ "$uid" = "$own_uid" ] || return
	[ -n "$leaders" ] || leaders=$(set +f && grep -l -s -e spark-remote-probe -e SR1-READY [0-9]*/cmdline)
	case $nl$leaders in *"$nl$group/"*) return 0 ;; esac
	# A probe that has just ended leaves no leader to ask. Its processes then have no memory left.
	read -r size _ <"$pid/statm" || return 0
	# Nor have the kernel's threads, which are in no group.
	[ "$size" = 0 ] && [ "$group" != 0 ] && [ "$threads" = 1 ]
}

# read_stat LINE sets $state, $group, $threads and $start.
read_stat() {
	IFS=' '
	set -- ${1##*) }
	IFS=$nl
	state=${1-} group=${3-} threads=${18-} start=${20-}
}

# tell_candidates tells "process PID UID STATE AGE NAME", with the age in seconds.
tell_candidates() {
	files=$(for pid in self $candidates; do printf '%s/stat\n%s/status\n' "$pid" "$pid"; done)
	table=$(grep -s -E '^(Name|Uid):|\) . [0-9]' $files)
	own_uid='' leaders=''
	for line in $table; do
		pid=${line%%/*}
		case ${line#*/} in
		stat:*) read_stat "$line" ;;
		status:Name:*) name=${line#*"$tab"} ;;
		status:Uid:*)
			uid=${line#*"$tab"*"$tab"}
			uid=${uid%%"$tab"*}
			tell_candidate
			;;
		esac
	done
	[ -n "$own_uid" ] || tell "error /proc can't be read"
}

tell_candidate() {
	if [ "$pid" = self ]; then
		own_uid=${own_uid:-$uid}
		now=$start
		return
	fi
	# A process whose first thread has ended looks like a zombie.
	case $state/$threads in [ZX]/[01]) return ;; esac
	is_ours || tell "process $pid $uid $state $(((now - start) / 100)) $name"
}

# tell_names tells which wanted names a command line gives its process. The word says how:
# as the "program" that was started, as a "script" after it, or at the start of a "title".
tell_names() {
	last=''
	for line in $(command_words -m 3); do
		pid=${line%%/*}
		word=${line#*:}
		how=script
		[ "$pid" = "$last" ] || how=program
		last=$pid
		[ "$pid" != self ] || continue
		opening=${word%%[ :]*}
		base=${word##*/}
		if [ "$opening" != "$word" ] && [ $how = program ] && is_wanted "${opening##*/}"; then
			tell "title $pid ${opening##*/}"
		elif [ -n "$base" ] && is_wanted "$base"; then
			tell "$how $pid $base"
		fi
		# A whole long name shows that the process has not replaced its title.
		rest=${base#???????????????}
		if [ ${#base} -ge 15 ] && is_wanted "${base%"$rest"}"; then tell "sibling $pid"; fi
	done
	[ "$last" = self ] || tell "error command lines can't be read"
}

hides_others() {
	[ -r 1/status ] || return 0
	# In a container the first process may be ours, and then proves nothing.
	[ "$own_uid" != 0 ] && grep -q "^Uid:$tab$own_uid$tab" 1/status && grep -q ' /proc proc .*hidepid=' self/mounts
}

# A field is a name, and on a second line the start of it that the kernel would keep.
ask_programs() {
	want "$@"
	find_candidates "$wanted" || return
	tell_candidates
	[ "$candidates" = self ] || tell_names
	if hides_others; then tell "hidden $own_uid"; fi
}

# match_arguments TEXT… tells "POSITION PID" for each text that is in $command_line.
match_arguments() {
	position=0
	for text; do
		position=$((position + 1))
		case $command_line in *"$text"*) tell "$position $last" ;; esac
	done
}

# A field is the start of a name, and on a second line a text. Only the shell itself sees that text.
ask_arguments() {
	texts=''
	for field; do
		decode "$field"
		texts=$texts$nl${text%%"$nl"*}
		shift
		set -- "$@" "${text#*"$nl"}"
	done
	find_candidates "$texts" || return
	last='' command_line=''
	for line in $(command_words); do
		if [ "${line%%/*}" = "$last" ]; then
			command_line="$command_line ${line#*:}"
			continue
		fi
		match_arguments "$@"
		last=${line%%/*}
		command_line=${line#*:}
	done
	# The last process is grep itself.
	[ "$last" = self ] || tell "error command lines can't be read"
}
