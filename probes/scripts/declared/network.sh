# shellcheck shell=sh disable=SC2086
# Reads:  whether a declared host and port take a connection.
# Writes: nothing.
# Runs:   nc, ncat, netcat, busybox, toybox, curl, wget or openssl.

# The tools are tried in turn, until one can answer. Each gets one second more than its record, so that a timeout
# is always reported in one way.
netcats='nc ncat netcat busybox toybox'

# set_address HOST PORT sets $host, $port and $address. $numeric is empty if the host is a name.
set_address() {
	host=$1
	port=$2
	address=$1:$2
	numeric=yes
	case $1 in
	*:*) address="[$1]:$2" ;;
	*[!0-9.]*) numeric= ;;
	esac
}

# name_failure LOG sets $failure to one word, or to nothing if the tool did not say. The log itself stays here,
# since it may quote a response. A name may have several addresses, and a refusal counts only if none connected.
# $partial says that the tool may not have tried them all.
name_failure() {
	case $1 in
	*'curl: (51)'* | *'curl: (60)'* | *'verify failed'* | *'cannot verify'*) failure=certificate ;;
	*'not trusted'* | *'certificate subject name'* | *'t match'*) failure=certificate ;;
	*'... connected.'* | *' succeeded!'* | *'Connected to '* | *') open'* | *'CONNECTED('*) failure=other ;;
	*'curl: (35)'* | *'curl: (52)'* | *'curl: (56)'*) failure=other ;;
	*'onnection refused'*) failure=refused ;;
	*'is unreachable'* | *'etwork unreachable'* | *'o route to host'*) failure=unreachable ;;
	*' resolve '* | *'bad address'* | *'not known'* | *'name resolution'*) failure=unresolved ;;
	*) failure= ;;
	esac
	[ -n "$failure" ] || return 0
	partial=
	is_settled || partial=yes
}

# name_request_failure LOG. Only with -v does curl tell a refusal from a connection that it could not even try.
name_request_failure() {
	case $1 in
	*'curl: (7)'*) name_failure "$(run_curl -v -I -o /dev/null "http://$address/" 2>&1)" ;;
	*) name_failure "$1" ;;
	esac
}

# tell_failure TOOLS says why there is no answer. TOOLS are those to install, if $tool is empty.
tell_failure() {
	if [ -z "$tool" ]; then
		tell "needs $1"
	else
		tell "failed ${failure:-other}"
		tell "tool $tool"
		[ -z "${partial-}" ] || tell partial
	fi
}

# use_tool NAME sets $tool, or fails if the host lacks it. For a netcat it also sets $netcat and $maker.
use_tool() {
	have "$1" || return
	case $1 in
	# BusyBox's wget is never used, because nothing stops it from following a redirect.
	wget) case $(wget --version 2>&1) in 'GNU Wget 1'*) ;; *) return 1 ;; esac ;;
	nc | ncat | netcat) use_netcat "$1" || return ;;
	busybox | toybox) use_netcat "$1 nc" || return ;;
	esac
	tool=$1
}

use_netcat() {
	netcat=$1
	case $($netcat --help 2>&1 </dev/null) in
	*'not found'* | *'nknown command'*) return 1 ;;
	*BusyBox*) maker=busybox ;;
	*[Tt]oybox* | *'Forward stdin/stdout'*) maker=toybox ;;
	*Ncat*) maker=nmap ;;
	*'usage: nc [-46'*) maker=bsd ;;
	*) maker=other ;;
	esac
	# OpenBSD's says why it failed only with -v, with which the traditional one looks up an address unless it has -n.
	case $maker in bsd | other) netcat="$netcat -v${numeric:+n}" ;; esac
}

run_curl() { curl -q --noproxy '*' -g -sS -m $((limit + 1)) "$@"; }
run_wget() { HOME=/nonexistent wget --no-config --no-proxy --max-redirect=0 -t 1 -T $((limit + 1)) "$@"; }

# dial succeeds if $tool can connect, and otherwise prints its log.
dial() {
	case $tool/${maker-} in
	curl/*) { run_curl -v -I -o /dev/null "http://$address/" 2>&1 & } | watch_connection ;;
	wget/*) { run_wget --spider "http://$address/" 2>&1 & } | watch_connection ;;
	openssl/*) { openssl s_client -state -connect "$address" 2>&1 & } | watch_connection ;;
	# A small BusyBox lacks -z, but can hand the connection to a program that ends at once.
	*/busybox) $netcat -vz "$host" "$port" 2>&1 || $netcat "$host" "$port" -e true 2>&1 ;;
	*/toybox) $netcat -q 1 "$host" "$port" 2>&1 >/dev/null </dev/null ;;
	*/nmap) $netcat -vz "$host" "$port" 2>&1 ;;
	*) $netcat -z "$host" "$port" 2>&1 ;;
	esac
}

# watch_connection ends once a tool says that it has connected, since the server may never speak.
watch_connection() {
	while read -r line; do
		case $line in
		'* Connected to '* | '* Established connection '* | *'... connected.' | 'SSL_connect:'*) return 0 ;;
		esac
		printf '%s\n' "$line"
	done
	return 1
}

# is_settled fails if another tool may know better than $failure. Some netcats try only the first address of a name.
is_settled() {
	case $failure/${numeric-} in
	/*) return 1 ;;
	other/* | refused/yes | unreachable/yes) return 0 ;;
	esac
	case $tool/${maker-} in curl/* | wget/* | openssl/* | */bsd | */nmap) ;; *) return 1 ;; esac
}

ask_connect() {
	set_address "$1" "$2"
	tool='' cause=''
	for candidate in $netcats curl wget openssl; do
		use_tool $candidate || continue
		if log=$(dial); then
			tell connected
			return
		fi
		name_failure "$log"
		cause=${failure:-$cause}
		! is_settled || break
	done
	failure=$cause
	tell_failure 'nc, curl, wget or openssl'
}
