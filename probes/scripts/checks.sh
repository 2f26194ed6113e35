# shellcheck shell=sh
# Reads:  /proc/self/limits.
# Writes: nothing.
# Runs:   the checks that the other files define, but for those in $skip.

# Each check's file defines check_ID, and the probe has ID in one of two lists. A check in
# $apart gets a process of its own, because a tool or a mount may hang it. Those
# in $inline only read /proc and the like, and share the worker.
told='' list='' more=0

# tell KEY VALUE [LIMIT] is say, bounded and held back until flush: every write
# costs the server a packet. Writes under 4 KiB from several checks don't mix.
tell() {
	value=${2%%"$nl"*}
	[ ${#value} -le "${3:-300}" ] || value=$(printf "%.${3:-300}s" "$value")
	[ $((${#told} + ${#value})) -lt 4000 ] || flush
	told="$told$nonce $1 $value$nl"
}

flush() {
	printf %s "$told"
	told=
}

# collect ITEM adds to a list, and collect ITEM 1 may use the room that is kept
# for what matters most. tell_list KEY sends it, and says how much was left out.
collect() {
	if [ $((${#list} + ${#1})) -lt $((2800 + ${2:-0} * 1000)) ]; then
		list="$list$1|"
	else
		more=$((more + 1))
	fi
}

tell_list() {
	tell "$1" "$list" 3900
	[ $more = 0 ] || tell "$1-more" $more
	list='' more=0
}

# tell_lines KEY TEXT sends the first 6 KB of a table, and says how many lines it has.
tell_lines() {
	IFS=$nl size=0 count=0
	for line in $2; do
		count=$((count + 1)) size=$((size + ${#line} + 20))
		[ $size -gt 6000 ] || tell "$1" "$line"
	done
	tell "$1-count" $count
}

have() { command -v "$1" >/dev/null; }

run() {
	"check_$1"
	tell "done" "$1"
}

wants() { case ,$skip, in *,"$1",*) return 1 ;; esac; }

# This starts no process, so the limit is known even if nothing else can run.
prepare() {
	while read -r _ resource limit _; do
		if [ "$resource" = processes ]; then
			say process-limit "$limit"
			break
		fi
	done </proc/self/limits
}

# The last of the checks that may hang has the worker to itself, which saves a fork.
work() {
	set -f
	# A shell that can't fork exits. Without this, that would look like a tool that hangs.
	trap 'flush; wait; kill -USR1 $$' EXIT
	for id in ${apart% *}; do
		if wants "$id"; then { run "$id"; flush; } & fi
	done
	for id in $inline; do wants "$id" && run "$id"; done
	flush
	wants "${apart##* }" && run "${apart##* }"
	flush
	wait
}

tidy() { :; }
