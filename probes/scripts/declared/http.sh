# shellcheck shell=sh disable=SC2086
# Reads:  the status of a GET of a declared URL, and up to 1 MiB of its body.
# Writes: nothing.
# Runs:   curl, wget, openssl or nc, and cat, head, sleep, tr.

# Each get_ function prints the body on stdout. On stderr it prints a line "  HTTP/… STATUS" and the header's lines,
# each after two spaces, as wget does. A line "cut short" there says that the tool did not get the whole response.

# split_response takes a whole response, as the server sent it.
split_response() {
	while read -r protocol status _; do
		case $protocol in HTTP/*) ;; *) return ;; esac
		fields=
		while IFS= read -r line && [ -n "${line%"$cr"}" ]; do
			[ ${#fields} -gt 65536 ] || fields="$fields$nl  $line"
		done
		case ${status%"$cr"} in
		100 | 102 | 103) ;;
		*) printf '%s\n' "$nl  HTTP/1 $status$fields" >&2 && exec cat ;;
		esac
	done
}

get_curl() {
	if [ -n "$other_name" ]; then
		set -- --connect-to "::$address" "https://$authority$resource"
	else
		set -- "$scheme://$address$resource"
	fi
	{ run_curl -i -N --path-as-is ${insecure:+-k} -H "Host: $authority" "$@" || echo 'cut short' >&2; } | split_response
}

get_wget() {
	run_wget -S --progress=dot:giga --content-on-error ${insecure:+--no-check-certificate} \
		--header "Host: $authority" -O - "$scheme://$address$resource"
	# 8 stands for a status other than 2xx.
	case $? in 0 | 8) ;; *) echo "${nl}cut short" >&2 ;; esac
}

# HTTP/1.0 keeps the body in one piece.
request() {
	printf 'GET %s HTTP/1.0\r\nHost: %s\r\nUser-Agent: spark-remote\r\nConnection: close\r\n\r\n' \
		"$resource" "$authority"
}

# Some servers take a half-closed connection for a hang-up. So the input is held open where its end would close one.
get_netcat() {
	[ "$maker" != nmap ] || netcat="$netcat --no-shutdown"
	{
		request
		case $maker in busybox | toybox) sleep "$limit" 2>/dev/null & ;; esac
	} | $netcat "$host" "$port" | split_response
}

get_openssl() {
	case $name in
	*:*) set -- -verify_ip "$name" ;;
	*[!0-9.]*) set -- -servername "$name" -verify_hostname "$name" ;;
	*) set -- -verify_ip "$name" ;;
	esac
	[ -n "$insecure" ] || set -- "$@" -verify_return_error
	request | openssl s_client -quiet -connect "$address" "$@" | split_response
}

get() {
	case $tool in
	curl) get_curl ;;
	wget) get_wget ;;
	openssl) get_openssl ;;
	*) get_netcat ;;
	esac
}

# read_body BYTES sets $body.
read_body() {
	body=$(head -c "$1" | tr '\000' '\001' && echo x)
	body=${body%x}
}

# tell_found FIELD says only whether the text is in the body.
tell_found() {
	decode "$1"
	case $body in
	*"$text"*) tell 'found yes' ;;
	*) tell 'found no' ;;
	esac
}

# search_texts FIELD… takes a body on stdin.
search_texts() {
	[ $# -gt 0 ] || return
	read_body 1048576
	for field; do tell_found "$field"; done
	flush
}

# set_request SCHEME HOST PORT AUTHORITY RESOURCE VERIFY
set_request() {
	scheme=$1
	set_address "$2" "$3"
	decode "$4"
	authority=$text
	decode "$5"
	resource=$text
	insecure=
	[ "$6" = verify ] || insecure=yes
}

# name_in AUTHORITY sets $name, which has no port and no brackets.
name_in() {
	case $1 in
	\[*) name=${1#?} && name=${name%%]*} ;;
	*) name=${1%%:*} ;;
	esac
}

# fetch ARGUMENT… sends the request, and gives the body and the arguments to the function search_$searcher.
# It sets $log and $status. If no response came, it says why and fails.
fetch() {
	name_in "$authority"
	other_name=
	if [ "$scheme" = http ]; then
		tools="curl wget $netcats" lacking='curl, GNU wget or nc'
	elif [ "$name" = "$host" ]; then
		tools='curl wget openssl' lacking='curl, GNU wget or openssl'
	else
		# wget can only ask for the certificate of the host that it connects to.
		tools='curl openssl' lacking='curl or openssl' other_name=yes
	fi
	flush
	tool='' cause=''
	for candidate in $tools; do
		use_tool $candidate || continue
		{ log=$({ get | "search_$searcher" "$@" >&4; } 2>&1); } 4>&1
		case $log in
		*"$nl  HTTP/"*) status=${log#*"$nl  HTTP/"* } ;;
		*) status= ;;
		esac
		case $status in [1-9][0-9][0-9]*) status=$(printf %.3s "${status%%"$nl"*}") && return ;; esac
		name_request_failure "$log"
		cause=${failure:-$cause}
		! is_settled || break
	done
	failure=$cause
	tell_failure "$lacking"
	return 1
}

# ask_http SCHEME HOST PORT AUTHORITY RESOURCE VERIFY TEXT…
# It connects to HOST:PORT. AUTHORITY is the Host header, and holds the name for TLS.
ask_http() {
	set_request "$@"
	shift 6
	searcher=texts
	fetch "$@" || return
	tell "status $status"
	tell "tool $tool"
}
