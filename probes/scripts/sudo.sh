# shellcheck shell=sh disable=SC2094
# Reads:  the sudoers files, /etc/nsswitch.conf, the change times of sudo's files, and whether sendmail exists.
# Writes: nothing, but sudo may log the question and mail root.
# Runs:   stat, sudo -n -l.

# A refused "sudo -n -l" may be logged, and may mail root. So it is not repeated while
# the stamp is the one that the client saw with the last refusal.
ask_sudo() {
	tell waiting sudo
	flush
	set +f
	main=/etc/sudoers
	set -- $main $main.d $main.d/* /usr/local$main /usr/local$main.d /usr/local$main.d/*
	set -f
	seek_own_rule "$@"
	make_stamp "$@" /etc/sudo.conf /usr/bin/sudo /usr/local/bin/sudo
	tell sudo-stamp "$stamp"
	if [ -n "$stamp" ] && [ "$stamp" = "$known_stamp" ]; then
		tell sudo unchanged
		return
	fi
	answer=$(sudo -n -l 2>&1)
	tell sudo $?
	case $answer in *!authenticate* | *exempt_group=*) tell sudo-open yes ;; esac
	IFS=$nl
	# Colons become semicolons, or "NOPASSWD: ALL" would be redacted as a password.
	for line in ${answer#*may run the following}; do
		IFS=:
		# shellcheck disable=SC2086
		set -- $line
		IFS=\;
		case $line in
		*NOPASSWD*) collect "$*" 1 ;;
		*) collect "$*" ;;
		esac
	done
	tell_list sudo-said
}

# sudo wants a password whether or not the account has rights, so its files are
# searched for a sign of some: the account's name on one, or in one that is readable.
seek_own_rule() {
	user=${account#*\(}
	user=${user%%\)*}
	for file; do
		if [ "${file##*/}" = "$user" ]; then
			tell sudo-file "$file"
			return
		fi
		[ -f "$file" ] || continue
		while IFS=' 	' read -r who _; do
			case $who in
			"$user" | ALL) ;;
			%?*) case ${account#* } in *"(${who#%})"*) ;; *) continue ;; esac ;;
			*) continue ;;
			esac
			tell sudo-file "$file"
			return
		done <"$file"
	done
}

# The stamp is a digest of the account's groups and the files' change times.
# It misses an edit in a folder that we can't list, and rules in a directory service.
make_stamp() {
	stamp=
	if [ -e /usr/sbin/sendmail ] || [ -e /usr/lib/sendmail ]; then tell mailer yes; fi
	[ ! -e "$main.d" ] || [ -r "$main.d" ] || tell sudo-hidden yes
	while read -r line; do
		case $line in sudoers:*ldap* | sudoers:*sss*) tell sudo-hidden yes ;; esac
	done </etc/nsswitch.conf
	times=$(stat -Lc %z "$@")
	[ -n "$times" ] || times=$(stat -Lf %c "$@")
	IFS=" $nl:.+-=,("
	for number in ${times:+$times $account}; do
		case $number in
		'' | *[!0-9]* | ???????????*) ;;
		*) stamp=$(((${stamp:-0} * 1009 + 1$number) % 1000000000000037)) ;;
		esac
	done
}
