# shellcheck shell=sh
# Reads:  whether a declared host and port take a connection.
# Writes: nothing.
# Runs:   nc, ncat, netcat, busybox, curl, wget or openssl.

# A tool gets one second more than its record, so that a timeout is always reported in one way.

# tell_failure LOG sends one word. The log itself stays here, since it may quote a response.
tell_failure() {
	case $1 in
	*'onnection refused'*) tell 'failed refused' ;;
	*'is unreachable'*) tell 'failed unreachable' ;;
	*' resolve '* | *'bad address'* | *'not known'*) tell 'failed unresolved' ;;
	*'name resolution'* | *'lookup failed'*) tell 'failed unresolved' ;;
	*'certificate problem'* | *'verify failed'* | *'cannot verify'*) tell 'failed certificate' ;;
	*'not trusted'* | *'certificate subject name'* | *'does not match'*) tell 'failed certificate' ;;
	*) tell 'failed other' ;;
	esac
}

# tell_request_failure LOG URL. Only with -v does curl tell a refusal from a connection that it could not even try.
tell_request_failure() {
	case $1 in
	*'curl: (7)'*) tell_failure "$(run_curl -v -I -o /dev/null "$2" 2>&1)" ;;
	*) tell_failure "$1" ;;
	esac
}

# find_netcat sets $netcat. BusyBox may have the applet without its link.
find_netcat() {
	for netcat in nc ncat netcat; do have $netcat && return; done
	netcat='busybox nc'
	have busybox && case $($netcat --help 2>&1) in *Usage*) ;; *) return 1 ;; esac
}

# BusyBox's wget is never used, because nothing stops it from following a redirect.
have_wget() { case $(wget --version 2>&1) in 'GNU Wget 1'*) ;; *) return 1 ;; esac; }

run_curl() { curl -q --noproxy '*' -g -sS -m $((limit + 1)) "$@"; }
run_wget() { HOME=/nonexistent wget --no-config --no-proxy --max-redirect=0 -t 1 -T $((limit + 1)) "$@"; }

# join_address HOST PORT sets $address.
join_address() {
	case $1 in
	*:*) address="[$1]:$2" ;;
	*) address=$1:$2 ;;
	esac
}

ask_connect() {
	join_address "$1" "$2"
	if find_netcat; then
		if log=$($netcat -vz "$1" "$2" 2>&1); then
			tell connected
			return
		fi
		# A small BusyBox lacks -z, but can hand the connection to a program that ends at once.
		case $log in
		*BusyBox*)
			if log=$($netcat "$1" "$2" -e true 2>&1); then
				tell connected
				return
			fi
			;;
		esac
		tell_failure "$log"
	elif have curl; then
		{ run_curl -v -I -o /dev/null "http://$address/" 2>&1 & } | watch_connection
	elif have_wget; then
		{ run_wget --spider "http://$address/" 2>&1 & } | watch_connection
	elif have openssl; then
		{ openssl s_client -state -connect "$address" 2>&1 & } | watch_connection
	else
		tell 'needs nc, curl, wget or openssl'
	fi
}

# watch_connection ends once a tool says that it has connected, since the server may never speak.
watch_connection() {
	log=
	while read -r line; do
		case $line in
		'* Connected to '* | '* Established connection '* | *'... connected.' | 'SSL_connect:'*)
			tell connected
			flush && return
			;;
		esac
		log="$log $line"
	done
	tell_failure "$log"
	flush
}
