# shellcheck shell=sh disable=SC2034,SC2154
# A record is NUMBER,KIND,SECONDS,FIELD,… and the function ask_KIND answers it. A field holds
# only plain characters and escapes for printf %b. No part of one is ever run or expanded.
told='' cr=$(printf '\r') tab='	'

# tell TEXT is one line of a record's answer. It is held back until flush, since every write
# costs the server a packet. Writes under 4 KiB from several records don't mix.
tell() {
	value=${1%%"$newline"*}
	[ ${#value} -le 2500 ] || value=$(printf %.2500s "$value")
	[ $((${#told} + ${#value})) -lt 3900 ] || flush
	told="$told$nonce $number $value$newline"
}

flush() {
	printf %s "$told"
	told=
}

# decode FIELD sets $text.
decode() {
	text=$1
	case $1 in *\\*) text=$(printf %bx "$1") && text=${text%x} ;; esac
}

# decode_path FIELD sets $path, which is always absolute.
decode_path() {
	decode "$1"
	case $text in /*) path=$text ;; *) path=${HOME:-/nonexistent}${text#?} ;; esac
}

# want FIELD… keeps the names for is_wanted NAME, so that a table is read once for all of them.
want() {
	wanted=$newline
	for field; do
		decode "$field"
		wanted=$wanted$text$newline
	done
}

is_wanted() { case $wanted in *"$newline$1$newline"*) ;; *) return 1 ;; esac; }

have() { command -v "$1" >/dev/null; }

# need TOOL… names them all, and fails, unless each is there.
need() {
	for tool; do
		have "$tool" || { tell "needs $tool" && return 1; }
	done
}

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
	number=$1 kind=$2 limit=$3
	shift 3
	within "$limit" ask "$@" || tell late
	flush
}
