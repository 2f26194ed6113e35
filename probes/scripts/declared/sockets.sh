# shellcheck shell=sh disable=SC2086
# Reads:  the sockets that listen, and the names of their accounts in /etc/passwd.
# Writes: nothing.
# Runs:   grep, netstat, sed, ss, sysctl.

# A socket is told as "PROTOCOL ADDRESS UID". netstat does not know the uid.
ask_sockets() {
	# When the kernel refuses it, ss complains first, and then prints an empty table and exits 0.
	if table=$(ss -ltune 2>&1) && [ "${table%% *}" = Netid ]; then
		tell 'tool ss'
		# ss leaves out the uid of root.
		columns='^\([a-z][a-z]*\) *[A-Z]* *[0-9]* *[0-9]* *\([^ ]*\)'
		table=$(printf %s "$table" | sed -n -e '/ uid:/!s/ ino:/ uid:0 ino:/' \
			-e "s/$columns .* uid:\\([0-9]*\\) .*/\\1 \\2 \\3/" -e "/ .* .* /s/$columns .*/\\1 \\2/" -e '/^[a-z]/p')
	elif [ -r /proc/net/tcp ]; then
		tell 'tool proc'
		table=$(proc_sockets tcp 0A && proc_sockets udp 07) || tell "error /proc/net can't be read"
	elif table=$(netstat -an); then
		tell 'tool netstat'
		[ "$(sysctl -n security.bsd.see_other_uids)" = 0 ] && tell "error FreeBSD hides other accounts' sockets"
		table=$(printf %s "$table" | grep -E '^tcp.*LISTEN|^udp.*[.:]\* *$' |
			sed 's/^\(...\)[^ ]* *[0-9]* *[0-9]* *\([^ ]*\) .*/\1 \2/')
	else
		tell 'needs ss or netstat'
	fi
	holders=' '
	IFS=$nl
	for line in $table; do
		tell "$line"
		case $holders in *" ${line##* } "*) ;; *) holders="$holders${line##* } " ;; esac
	done
	# A directory service is not asked, since one that is down would cost every check of a port.
	while IFS=: read -r name _ uid _; do
		case $holders in *" $uid "*) tell "holder $uid $name" ;; esac
	done </etc/passwd
}

# proc_sockets PROTOCOL STATE. A kernel without IPv6 lacks the second file.
proc_sockets() {
	for file in "/proc/net/$1" "/proc/net/${1}6"; do
		[ -e "$file" ] || continue
		sed -n "s/^ *[0-9]*: \\([^ ]*\\) [^ ]* $2 [^ ]* [^ ]* [^ ]* *\\([0-9]*\\) .*/$1 x\\1 \\2/p" "$file" || return
	done
}
