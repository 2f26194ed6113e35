# shellcheck shell=sh
# Reads:  the listening TCP sockets, from a tool or /proc/net.
# Writes: nothing.
# Runs:   ss, sed, netstat, sysctl.

# In this form ss asks the kernel for listeners alone. With -l it would visit every socket, as /proc/net/tcp does.
# With $state before a line, all three sources give the address as the fourth word.
check_listeners() {
	state=LISTEN
	if table=$(ss -tn state listening 2>&1) && [ "${table%%-*}" = Recv ]; then
		:
	elif [ -r /proc/net/tcp ]; then
		table=$(sed -n 's/^ *[0-9]*: \([^ ]*\) [^ ]* 0A .*/- - x\1/p' /proc/net/tcp /proc/net/tcp6)
		# Without IPv6, sed fails on the second file alone.
		[ $? -le 2 ] || return
	else
		state=
		table=$(netstat -an) || return
		# FreeBSD can hide the sockets of other accounts, and then the table only looks short.
		tell others-seen "$(sysctl -n security.bsd.see_other_uids)"
	fi
	IFS=$nl
	for line in $table; do
		IFS=' '
		# shellcheck disable=SC2086
		set -- $state $line
		case $1/${4-}/${6-} in
		*/127.* | */\[::1\]:* | */x0100007F:* | */Local*) ;;
		LISTEN/* | tcp*/LISTEN) collect "$4" ;;
		esac
	done
	tell_list listeners
}
