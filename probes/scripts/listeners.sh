# shellcheck shell=sh
# Reads:  the listening TCP sockets, from a tool or /proc/net.
# Writes: nothing.
# Runs:   ss, sed, netstat, sysctl.

# ss asks the kernel for listeners alone; /proc/net/tcp grows with every socket.
# All three sources are made to give the address as the fourth word.
check_listeners() {
	if table=$(ss -ltn 2>&1) && [ "${table%% *}" = State ]; then
		:
	elif [ -r /proc/net/tcp ]; then
		table=$(sed -n 's/^ *[0-9]*: \([^ ]*\) [^ ]* 0A .*/LISTEN - - x\1/p' /proc/net/tcp /proc/net/tcp6)
		# Without IPv6, sed fails on the second file alone.
		[ $? -le 2 ] || return
	else
		table=$(netstat -an) || return
		# FreeBSD can hide the sockets of other accounts, and then the table only looks short.
		tell others-seen "$(sysctl -n security.bsd.see_other_uids)"
	fi
	IFS=$nl
	for line in $table; do
		case $line in *LISTEN*) ;; *) continue ;; esac
		IFS=' '
		# shellcheck disable=SC2086
		set -- $line
		case $1/${4-} in
		*/127.* | */\[::1\]:* | */x0100007F:*) ;;
		LISTEN/* | tcp*) collect "${4-}" ;;
		esac
	done
	tell_list listeners
}
