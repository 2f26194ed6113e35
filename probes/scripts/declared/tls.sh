# shellcheck shell=sh
# Reads:  the certificates in a declared file or at a declared address. It never reports a key.
# Writes: nothing.
# Runs:   head, sed, and openssl or curl.

# only_certificates drops all else, such as a private key in the same file. A block ends at
# the next line of dashes, so one that was cut short can't take the following block along.
# A byte order mark must not hide the first block.
only_certificates() { sed -n -e 's/^[^[:print:]]*//' -e '/^-----BEGIN CERTIFICATE-----/,/^-----/p' | head -c 300000; }

# tell_certificates TEXT sends only the blocks that are whole.
tell_certificates() {
	if [ ${#1} -ge 290000 ]; then
		tell 'error it holds too many certificates'
		return
	fi
	block=
	IFS=$newline$cr
	for line in $1; do
		block="$block$line$newline"
		case $line in
		'-----BEGIN CERTIFICATE-----') [ "$block" = "$line$newline" ] || break ;;
		'-----END CERTIFICATE-----')
			for part in $block; do tell "pem $part"; done
			block=
			;;
		esac
	done
	[ -z "$block" ] || tell 'error a certificate is cut short'
}

ask_certificate_file() {
	choose_format || return
	need sed head || return
	decode_path "$1"
	describe -L "$path"
	if [ "$status" = missing ]; then
		tell missing
		return
	fi
	open_file "$1" && tell_certificates "$(only_certificates <"$path")"
}

# ask_tls HOST:PORT NAME. A dash stands for no name.
ask_tls() {
	decode "$1"
	address=$text
	decode "$2"
	name=${text#-}
	if have openssl; then
		log=$(openssl s_client -showcerts -connect "$address" ${name:+-servername "$name"} 2>&1 </dev/null)
	elif have curl; then
		log=$(run_curl -k -I -o /dev/null -w '\n%{certs}' --connect-to "::$address" "https://${name:-$address}/" 2>&1)
		case $log in
		*'unknown --write-out'*)
			tell 'needs openssl, or curl 7.88'
			return
			;;
		esac
	else
		tell 'needs openssl or curl'
		return
	fi
	case $log in
	*'-----BEGIN CERTIFICATE-----'*) tell_certificates "$(printf '%s\n' "$log" | only_certificates)" ;;
	*) tell_request_failure "$log" "http://$address/" ;;
	esac
}
