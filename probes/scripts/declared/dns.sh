# shellcheck shell=sh
# Reads:  the resolver's answer for a declared name.
# Writes: nothing.
# Runs:   getent, or else openssl, wget or nc against port 0 of that name.

# Whether a name resolves.

# Nothing listens on port 0, so a tool that is sent there only resolves the name.
ask_dns() {
	if have getent && rows=$(getent ahosts "$1" || getent hosts "$1"); then
		tell "resolved ${rows%%[ "$tab"]*}"
		return
	elif have openssl; then
		log=$(openssl s_client -connect "$1:0" 2>&1)
	elif have_wget; then
		log=$(run_wget --spider "http://$1:0/" 2>&1)
	elif find_netcat; then
		log=$($netcat "$1" 0 2>&1)
	elif ! have getent; then
		tell 'needs getent, openssl, nc or wget'
	fi
	case ${log-} in
	*'not known'* | *'No address associated'*) tell nonexistent ;;
	*'Name does not resolve'* | *'Name has no usable address'*) tell nonexistent ;;
	*'onnection refused'* | *'is unreachable'* | *'assign requested address'*) tell resolved ;;
	esac
}
