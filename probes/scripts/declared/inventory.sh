# shellcheck shell=sh
# Reads:  the system's name, its kernel, all packages and enabled services, and the hashes of declared files.
# Writes: nothing.
# Runs:   cut, fold, readlink, sed, tr, uname, a package manager,
#         and sha256sum, shasum or openssl, and what secret.sh runs.

# These are for diff. The client compares the lists.

# tell_rows KEY TEXT packs many rows into a line, with commas for their blanks. One tell for each would be slow.
tell_rows() {
	need tr fold || return
	IFS=$nl
	for line in $(printf '%s\n' "$2" | tr ' \n' ', ' | fold -s -w 2000); do tell "$1 $line"; done
	IFS=' '
}

ask_system() {
	tell "kernel $(uname -srm)"
	for file in /etc/os-release /usr/lib/os-release; do
		[ -r $file ] || continue
		tell "os $(sed -n 's/^PRETTY_NAME=//p' $file)"
		return
	done
}

ask_all_packages() {
	wanted=''
	find_native_manager
	for manager in dpkg rpm apk pacman; do
		if table=$("list_$manager") && [ -n "$table" ]; then
			tell_rows packages "$(printf '%s\n' "$table" | cut -d ' ' -f 2-4)"
		elif [ "$manager" = "$native" ]; then
			tell "error $manager lists no package"
		fi
	done
}

# ask_enabled_services reads the links that enabling makes. systemctl list-unit-files can take seconds.
ask_enabled_services() {
	set +f
	if openrc_runs; then
		set -- /etc/runlevels/sysinit/* /etc/runlevels/boot/* /etc/runlevels/default/*
	elif [ ! -d /run/systemd/system ]; then
		tell no-manager
		return
	elif [ -r /etc/systemd/system ]; then
		set -- /etc/systemd/system/*.wants/* /etc/systemd/system/*.requires/*
	else
		tell 'error this account may not read /etc/systemd/system'
		return
	fi
	set -f
	for link in "$@"; do
		case $link in
		*.mount) ;; # Each snap has one.
		*) [ ! -L "$link" ] || tell "services ${link##*/}" ;;
		esac
	done
}

# leads_among_secrets is true if a link on the way to $path leads to a folder where secrets are kept.
leads_among_secrets() {
	real=$(readlink -f "$path") || return
	case $real in
	"$path") return 1 ;;
	*/.*/* | */secrets/* | /proc/* | */Keychains/*) return 0 ;;
	*/etc/*shadow* | */etc/sudoers* | */etc/ssh/* | */etc/ssl/private/*) return 0 ;;
	esac
	return 1
}

# ask_digest PATH SECRETS. Unless SECRETS is "allowed", no link is followed to what may be a secret file.
ask_digest() {
	choose_format || return
	decode_path "$1"
	if [ "$2" != allowed ] && leads_among_secrets; then
		tell "link $(readlink "$path" || printf %s "$real")"
		return
	fi
	describe -L "$path"
	if [ "$status" = missing ] && [ -L "$path" ]; then
		tell "is a broken link to $(readlink "$path")"
	elif [ "$status" = missing ]; then
		tell 'is missing'
	elif [ -e "$path" ] && [ ! -f "$path" ]; then
		tell 'is no regular file'
	elif [ ! -r "$path" ]; then
		tell closed
		tell 'error this account may not read it'
	elif can_read "$path" && { [ "$2" = allowed ] || hides_no_secret; }; then
		digest=$({ sha256sum || shasum -a 256 || openssl dgst -sha256 -r; } <"$path")
		tell "digest ${digest%% *}"
	fi
}
