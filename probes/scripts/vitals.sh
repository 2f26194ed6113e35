# shellcheck shell=sh disable=SC2016
# Reads:  the listening TCP sockets in /proc/net, the names of accounts, and the space of every other file system.
# Writes: nothing.
# Runs:   awk, cat, cut, getent, grep, head, sort, stat.

skip='' inline=''
apart="units gpu filesystems kernel memory others processes sockets"

check_sockets() {
	[ -r /proc/net/tcp ] || return
	table=$(cat /proc/net/tcp /proc/net/tcp6 | awk '$4 == "0A" { print "x" $2, $8 }')
	tell_lines socket "$table"
	tell_accounts 2
}

check_processes() {
	tell_largest
	tell_accounts 3
}

# tell_accounts COLUMN names the uids in a column of $table. A directory may hang, so what is known goes first.
tell_accounts() {
	flush
	for uid in $(printf %s "$table" | cut -d ' ' -f "$1" | sort -u | head -n 40); do
		line=$(getent passwd "$uid" || grep "^[^:]*:[^:]*:$uid:" /etc/passwd) || continue
		tell account-name "$uid ${line%%:*}"
	done
}

# These are the mounts that doctor leaves out. One of them may be dead, so they have a process of their own.
check_others() {
	tell_mounts other '(/ - (nfs4?|cifs|smb3|ceph|lustre|9p|virtiofs|ntfs3?|fuse(blk|\.[^ ]*)?) /)'
}
