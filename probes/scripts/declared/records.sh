# shellcheck shell=sh
# Reads:  one record of the input.
# Writes: nothing.
# Runs:   sleep, kill on its own jobs, and the ask_ function that the record names.

# A record is NUMBER,KIND,SECONDS,FIELD,… and the function ask_KIND answers it. A field holds
# only plain characters and escapes for printf %b. No part of one is ever run or expanded.
told=''
slowness=1
cr=$(printf '\r')
tab='	'

# tell TEXT is one line of a record's answer. It is held back until flush, since every write
# costs the server a packet. Writes under 4 KiB from several records don't mix.
tell() {
	value=${1%%"$nl"*}
	[ ${#value} -le 2500 ] || value=$(printf %.2500s "$value")
	[ $((${#told} + ${#value})) -lt 3900 ] || flush
	told="$told$nonce $number $value$nl"
}

flush() {
	printf %s "$told"
	told=
}

# decode FIELD sets $text.
decode() {
	text=$1
	case $1 in
	*\\*) text=$(printf %bx "$1") && text=${text%x} ;;
	esac
}

# decode_path FIELD sets $path, which is always absolute.
decode_path() {
	decode "$1"
	case $text in
	/*) path=$text ;;
	*) path=${HOME:-/nonexistent}${text#?} ;;
	esac
}

have() { command -v "$1" >/dev/null; }

# within SECONDS COMMAND… fails if the command has not ended by then. What it
# started may live on until the supervisor ends the process group.
within() {
	flush
	sleep "$1" >/dev/null &
	timer=$!
	shift
	(
		own_timer=$timer
		"$@"
		flush
		kill -KILL "$own_timer"
	) &
	job=$!
	wait "$timer" || return 0
	kill -KILL "$job"
	return 1
}

ask() {
	"ask_$kind" "$@"
	tell end
}

answer() {
	IFS=,
	# shellcheck disable=SC2086
	set -- $1
	IFS=' '
	number=$1
	kind=$2
	limit=$3
	shift 3
	# A server gets the time that its check gives it. The host's own tools get more under a longer --timeout.
	case $kind in
	http* | tls* | connect | speaks | dns) ;;
	*) limit=$((limit * slowness)) ;;
	esac
	within "$limit" ask "$@" || tell "late $limit"
	flush
}
