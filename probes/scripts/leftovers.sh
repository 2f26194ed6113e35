# shellcheck shell=sh
# Reads:  names and owners in the temp folder, and /proc/PID/stat.
# Writes: nothing.
# Runs:   kill -0, which sends no signal.

# each_leftover FUNCTION calls it with every folder that a dead smoke left: one
# that has exactly smoke's kind of name, is ours, and has lost its supervisor.
each_leftover() {
	for leftover in "$tmp"/spark-remote-????????????????????????????????-*; do
		suffix=${leftover##*/spark-remote-}
		case ${suffix%%-*} in *[!0-9a-f]*) continue ;; esac
		case ${suffix#????????????????????????????????-} in '' | 0* | *[!0-9]*) continue ;; esac
		# shellcheck disable=SC3067
		if [ -d "$leftover" ] && [ ! -L "$leftover" ] && [ -O "$leftover" ] && ! is_running "${suffix#*-}"; then
			"$1" "$leftover"
		fi
	done
}

# Where /proc says so, a zombie or another program that has the id is not it.
is_running() {
	kill -0 "$1" || return
	read -r _ program state _ <"/proc/$1/stat" || return 0
	case $state$program in
	Z*) return 1 ;;
	*sh\) | *busybox\)) return 0 ;;
	esac
	return 1
}
