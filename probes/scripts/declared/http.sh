# shellcheck shell=sh
# Reads:  the status of a GET of a declared URL, and up to 1 MiB of its body.
# Writes: nothing.
# Runs:   curl, wget, openssl or nc, and cat, head, sleep, tr.

# Each get_ function prints the body on stdout, and a line "  HTTP/… STATUS" on stderr.

# split_response takes a whole response, as the server sent it.
split_response() {
	while read -r protocol status _; do
		case $protocol in HTTP/*) ;; *) return ;; esac
		while read -r line && [ -n "${line%"$cr"}" ]; do :; done
		case $status in
		100* | 102* | 103*) ;;
		*) echo "  HTTP/1 $status" >&2 && exec cat ;;
		esac
	done
}

get_curl() {
	if [ -n "$other_name" ]; then
		set -- --connect-to "::$address" "https://$authority$resource"
	else
		set -- "$url"
	fi
	run_curl -i -N --path-as-is ${insecure:+-k} -H "Host: $authority" "$@" | split_response
}

get_wget() {
	run_wget -nv -S --content-on-error ${insecure:+--no-check-certificate} --header "Host: $authority" -O - "$url"
}

# HTTP/1.0 keeps the body in one piece.
request() {
	printf 'GET %s HTTP/1.0\r\nHost: %s\r\nUser-Agent: spark-remote\r\nConnection: close\r\n\r\n' \
		"$resource" "$authority"
}

get_netcat() {
	# OpenBSD's nc says why it failed only with -v, which a small BusyBox lacks.
	case $($netcat --help 2>&1) in
	*BusyBox*) verbose='' half_closes=yes ;;
	*Ncat*) verbose=-v half_closes=yes ;;
	*) verbose=-v half_closes= ;;
	esac
	{
		request
		# Some servers take a half-closed connection for a hang-up, so the input is held open.
		if [ -n "$half_closes" ]; then sleep "$limit" 2>/dev/null & fi
	} | $netcat $verbose "$host" "$port" | split_response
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

# search_body FIELD… says only yes or no for each text.
search_body() {
	[ $# -gt 0 ] || return
	body=$(head -c 1048576 | tr '\000' '\001' && echo x)
	for field; do
		decode "$field"
		case ${body%x} in
		*"$text"*) tell 'found yes' ;;
		*) tell 'found no' ;;
		esac
	done
	flush
}

# ask_http SCHEME HOST PORT AUTHORITY RESOURCE VERIFY TEXT…
# It connects to HOST:PORT. AUTHORITY is the Host header, and holds the name for TLS.
ask_http() {
	scheme=$1
	host=$2
	port=$3
	insecure=
	decode "$4"
	authority=$text
	decode "$5"
	resource=$text
	[ "$6" = verify ] || insecure=yes
	join_address "$host" "$port"
	url=$scheme://$address$resource
	case $authority in
	\[*) name=${authority#?} && name=${name%]*} ;;
	*) name=${authority%:*} ;;
	esac
	# wget can only ask for the certificate of the host that it connects to.
	other_name=
	[ "$scheme" = http ] || [ "$name" = "$host" ] || other_name=yes
	shift 6
	if have curl; then
		tool=curl
	elif [ -z "$other_name" ] && have_wget; then
		tool=wget
	elif [ "$scheme" = https ]; then
		tool=openssl
		if ! have openssl; then
			tell 'needs curl or openssl'
			return
		fi
	else
		tool=netcat
		if ! find_netcat; then
			tell 'needs curl, GNU wget or nc'
			return
		fi
	fi
	{ log=$({ "get_$tool" | search_body "$@" >&4; } 2>&1); } 4>&1
	case $log in
	*'  HTTP/'*) status=${log#*"  HTTP/"* } ;;
	*) status= ;;
	esac
	case $status in
	[1-9][0-9][0-9]*) tell "status $(printf %.3s "$status")" ;;
	*) tell_request_failure "$log" "$url" ;;
	esac
}
