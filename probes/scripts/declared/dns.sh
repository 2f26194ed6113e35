# shellcheck shell=sh
# Reads:  the resolver's answer for a declared name.
# Writes: nothing.
# Runs:   getent, or else openssl, wget or a netcat against port 0 of that name.

# getent fails in one way for a name that does not exist and for a resolver that is down, so other tools are asked too.
# Nothing listens on port 0, so a tool that is sent there only resolves the name.
ask_dns() {
	if have getent && rows=$(getent ahosts "$1" || getent hosts "$1"); then
		tell "resolved ${rows%%[ "$tab"]*}"
		return
	fi
	set_address "$1" 0
	tool=
	for candidate in openssl wget $netcats; do
		use_tool "$candidate" || continue
		case $(dial) in
		*'not known'* | *'No address associated'*) tell nonexistent ;;
		*'Name does not resolve'* | *'Name has no usable address'*) tell nonexistent ;;
		*'onnection refused'* | *'is unreachable'* | *'assign requested address'*) tell resolved ;;
		*) continue ;;
		esac
		return
	done
	[ -n "$tool" ] || have getent || tell 'needs getent, openssl, nc or wget'
}
