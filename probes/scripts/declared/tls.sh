# shellcheck shell=sh
# Reads:  the certificates in a declared file or at a declared address. It never reports a key.
# Writes: nothing.
# Runs:   head, sed, tr, and openssl or curl.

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
	IFS=$nl$cr
	for line in $1; do
		block="$block$line$nl"
		case $line in
		'-----BEGIN CERTIFICATE-----') [ "$block" = "$line$nl" ] || break ;;
		'-----END CERTIFICATE-----')
			for part in $block; do tell "pem $part"; done
			block=
			;;
		esac
	done
	[ -z "$block" ] || tell 'error a certificate is cut short'
}

# tell_trust LOG reads openssl's verdict. It names the depth of the authority that the host has.
tell_trust() {
	case $nl$1 in
	*'verify error:num='*) tell "untrusted $(printf '%s\n' "$1" | sed -n 's/^verify error:num=\([0-9]*\).*/\1/p')" ;;
	*"${nl}error "[0-9]*) tell "untrusted $(printf '%s\n' "$1" | sed -n 's/^error \([0-9]*\) at .*/\1/p')" ;;
	*'Verify return code: 0 (ok)'* | *"${nl}stdin: OK"*)
		tell "trusted $(printf '%s\n' "$1" | sed -n 's/^depth=\([0-9]*\).*/\1/p' | tr '\n' ' ')"
		;;
	esac
}

# The authorities are the host's, and not those that the account has chosen.
forget_own_authorities() { unset SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE; }

ask_certificate_file() {
	choose_format || return
	need sed head || return
	decode_path "$1"
	describe -L "$path"
	if [ "$status" = missing ]; then
		tell missing
		return
	fi
	can_read "$path" || return
	tell_certificates "$(only_certificates <"$path")"
	forget_own_authorities
	have openssl || return
	# shellcheck disable=SC2094
	tell_trust "$(only_certificates <"$path" | openssl verify -show_chain -untrusted "$path" 2>&1)"
}

# handshake_with_openssl sets $log.
handshake_with_openssl() {
	set -- -showcerts -connect "$address" ${name:+-servername "$name"} ${starttls:+-starttls "$starttls"}
	if [ "$starttls" = mysql ]; then
		log=$({ mysql_login 002 212 && printf '\0\0\0\004'; } | openssl s_client "$@" 2>&1 | tr -d '\000')
	else
		log=$(openssl s_client "$@" 2>&1 </dev/null)
	fi
}

# handshake_with_curl OPTION… prints what the options ask for.
handshake_with_curl() { run_curl "$@" -I -o /dev/null --connect-to "::$address" "https://${name:-$address}/"; }

# ask_tls HOST:PORT NAME [STARTTLS]. A dash stands for no name.
ask_tls() {
	decode "$1"
	address=$text
	decode "$2"
	name=${text#-}
	starttls=${3-}
	forget_own_authorities
	tool='' failure=''
	if use_tool openssl; then
		handshake_with_openssl
		case $log in
		*'-----BEGIN CERTIFICATE-----'*)
			tell_trust "$log"
			tell_certificates "$(printf '%s\n' "$log" | only_certificates)"
			return
			;;
		esac
		name_failure "$log"
	fi
	if [ -n "$failure" ]; then
		tell_failure openssl
	elif [ -n "$starttls" ]; then
		tell 'needs openssl 1.1.1 or later'
	elif use_tool curl; then
		ask_tls_with_curl
	else
		tell_failure 'openssl or curl'
	fi
}

ask_tls_with_curl() {
	log=$(handshake_with_curl -k -w '\n%{certs}' 2>&1)
	case $log in
	*'unknown --write-out'*) tell 'needs openssl, or curl 7.88' ;;
	*'-----BEGIN CERTIFICATE-----'*)
		# Without -k, a handshake ends only if the certificate is trusted.
		case $(handshake_with_curl -w '%{time_appconnect}') in *[1-9]*) tell trusted ;; esac
		tell_certificates "$(printf '%s\n' "$log" | only_certificates)"
		;;
	*)
		name_request_failure "$log"
		tell_failure curl
		;;
	esac
}
