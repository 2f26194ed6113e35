# shellcheck shell=sh disable=SC2046,SC2086
# Reads:  a declared server's first answers. It reports one word, and sends no credential.
# Writes: nothing.
# Runs:   /bin/sh, a netcat or bash, and cat, dd, od, sleep, tr.

# Each hear_ function reads the server on stdin, and writes to it on descriptor 5. It prints "heard WORD", or nothing
# if the server said nothing. The words are ready, full, starting, busy, refusing and other.

heard() { echo "heard $1"; }

# The shell's own read would drop zero bytes, and head would take more than it was asked for.
take() { dd bs=1 count="$1" 2>/dev/null; }
take_numbers() { take "$1" | od -An -v -tu1 | tr '\n' ' '; }
take_text() { take "$1" | tr '\000' '|'; }

# Each part_ function waits, on descriptor 6, for the server to take our leave.
part_line() { read -r _ <&6; }
part_byte() { take 1 <&6 >/dev/null; }

hear_redis() {
	# A full server says so and hangs up. Our words would bring a reset, on which a netcat drops what is unread.
	sleep 0.1 2>/dev/null
	printf 'PING\r\n' >&5
	read -r line || return
	case ${line%"$cr"} in
	+PONG | '-NOAUTH '* | '-NOPERM '*) heard ready ;;
	'-ERR max number of clients'*) heard full ;;
	'-LOADING '*) heard starting ;;
	'-BUSY '*) heard busy ;;
	'-MISCONF '* | '-MASTERDOWN '* | '-CLUSTERDOWN '* | '-DENIED '*) heard "refusing ${line%% *}" ;;
	*) heard other ;;
	esac
}

# PostgreSQL takes a slot before it looks at who we are. To hang up when it asks for a password is no failed login.
hear_postgres() {
	printf '\0\0\0\033\0\003\0\0user\0spark-remote\0\0' >&5
	admitted=
	while set -- $(take_numbers 5) && [ $# = 5 ]; do
		length=$(($4 * 256 + $5 - 4))
		[ "$2$3" = 00 ] || break
		[ $length -ge 0 ] || break
		case $1/$admitted in
		69/*) hear_postgres_error "$(take_text $length)" && return ;;
		82/)
			set -- $(take_numbers 4)
			case ${1-}.${2-}.${3-}.${4-} in
			0.0.0.0) admitted=yes ;;
			0.0.0.[3579] | 0.0.0.10) heard ready && return ;;
			*) break ;;
			esac
			;;
		90/yes) printf 'X\0\0\0\004' >&5 && heard ready && return ;;
		*/yes) take $length >/dev/null ;;
		*) break ;;
		esac
	done
	[ $# = 0 ] || heard other
}

# The codes of errors are the same in every language. Those for an unknown account or database come after the slot.
hear_postgres_error() {
	case "|$1" in
	*'|C28000|'* | *'|C28P01|'* | *'|C3D000|'*) heard ready ;;
	*'|C53300|'* | *'|Mno more connections allowed'*) heard full ;;
	*'|C57P03|'*) heard starting ;;
	*'|C'?????'|'*) heard refusing ;;
	*) heard other ;;
	esac
}

zeros() { printf "%0$1d" 0 | tr 0 '\000'; }

# mysql_login SEQUENCE FLAGS is a login as spark-remote, with no password. Both arguments are in octal.
# A server counts a handshake that is broken off towards max_connect_errors, but not a login that it denies.
mysql_login() {
	# shellcheck disable=SC2059
	printf "\\105\\0\\0\\$1\\001\\$2\\010\\0\\0\\0\\0\\001\\041"
	zeros 23
	printf 'spark-remote\0\0mysql_native_password\0\0'
}

# A server may ask for another way to log in. It then wants an answer of the right length.
part_mysql() {
	set -- $(take_numbers 5 <&6)
	[ "${5-}" = 254 ] || return
	case $(take_text $(($1 + $2 * 256 - 1)) <&6) in
	client_ed25519*) printf '\100\0\0\003' && zeros 64 ;;
	*) printf '\0\0\0\003' ;;
	esac >&5
	part_byte
}

hear_mysql() {
	# A frozen server reads this when it wakes, and so does not count us either.
	{ [ "$limit" -gt 1 ] && sleep $((limit - 1)) 5>&- && mysql_login 001 202 >&5; } >/dev/null 2>&1 &
	fallback=$!
	set -- $(take_numbers 5)
	kill $fallback 2>/dev/null
	case $#/${2-}.${3-}.${4-}.${5-} in
	0/*) ;;
	5/0.0.0.10)
		take $(($1 - 1)) >/dev/null
		# The last slot is kept for an administrator, so there is room only if a second connection is greeted too.
		if [ -n "$second" ]; then heard ready; else (second=yes && converse); fi
		mysql_login 001 202 >&5
		farewell=mysql
		;;
	5/0.0.0.255)
		set -- $(take_numbers 2)
		code=$((${1:-0} + ${2:-0} * 256))
		if [ $code = 1040 ]; then heard full; else heard "refusing $code"; fi
		;;
	*) heard other ;;
	esac
}

# smtp_reply sets $line to the last line of a reply, and $reply to all of them.
smtp_reply() {
	reply=
	while read -r line; do
		reply=$reply$line
		case $line in [0-9][0-9][0-9]-*) ;; *) return 0 ;; esac
	done
	return 1
}

# A mail server holds it against a client that speaks before the greeting has ended.
hear_smtp() {
	smtp_reply || return
	case $reply in
	220*SMTP*) line=250 ;;
	# FTP has the same greeting.
	220*) printf 'EHLO spark-remote.invalid\r\n' >&5 && smtp_reply ;;
	421* | 554*) heard "refusing $(printf %.3s "$reply")" && return ;;
	*) heard other && return ;;
	esac
	case $line in 250*) heard ready ;; *) heard other ;; esac
	printf 'QUIT\r\n' >&5
	farewell=line
}

hear_ssh() {
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		read -r line || return
		case $line in
		SSH-2.0-* | SSH-1.99-*)
			heard ready
			# Log watchers take a client that does not name itself for a scanner.
			printf 'SSH-2.0-spark_remote\r\n' >&5
			farewell=byte
			return
			;;
		'Exceeded MaxStartups'*) heard full && return ;;
		'Not allowed at this time'*) heard refusing && return ;;
		esac
	done
	heard other
}

hear() {
	farewell=
	case $protocol in
	postgres) hear_postgres ;;
	mysql) hear_mysql ;;
	redis) hear_redis ;;
	smtp) hear_smtp ;;
	ssh) hear_ssh ;;
	esac
	exec 6<&0
	case $farewell in
	line) within 1 part_line ;;
	byte) within 1 part_byte ;;
	mysql) within 1 part_mysql ;;
	esac
}

# converse joins hear to the server, through $tool. Linux lets us open the writing end of a pipe that we read,
# so no named pipe has to be made. The tool first prints its process id, so that we can hang up.
converse() {
	if [ "$tool" = bash ]; then
		# shellcheck disable=SC2016
		set -- bash --norc -pc 'exec 3<>"/dev/tcp/$0/$1" || exit; cat <&0 >&3 2>&- & exec cat <&3'
	else
		set -- $netcat
	fi
	: | {
		exec 5>/proc/self/fd/0
		# shellcheck disable=SC2016
		/bin/sh -c 'echo $$; exec "$@"' sh "$@" "$host" "$port" 5>&- | {
			read -r carrier
			(hear)
			kill "$carrier" 2>/dev/null
		}
	}
}

# ask_speaks HOST PORT PROTOCOL
ask_speaks() {
	need dd od tr || return
	if [ ! -d /proc/self/fd ]; then
		tell "error it takes Linux's /proc to talk to a server"
		return
	fi
	set_address "$1" "$2"
	protocol=$3
	tool='' cause='' second=''
	for candidate in $netcats bash; do
		use_tool $candidate || continue
		log=$(converse 2>&1)
		case $nl$log in
		*"${nl}heard "*)
			log=$nl$log
			tell "heard ${log#*"${nl}heard "}"
			return
			;;
		esac
		name_failure "$log"
		cause=${failure:-$cause}
		! is_settled || break
	done
	failure=$cause
	tell_failure 'nc, ncat or bash'
}
