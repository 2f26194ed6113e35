# shellcheck shell=sh
# Reads:  a folder's permissions and /proc/self/mounts.
# Writes: nothing.
# Runs:   cat, df.

# tell_folder KEY PATH says what this account may do with a folder, and how its
# file system is mounted.
tell_folder() {
	tell "$1" "$2"
	flush
	access='' longest='' options=''
	[ -e "$2" ] && access=e
	[ -d "$2" ] && access=${access}d
	[ -r "$2" ] && access=${access}r
	[ -w "$2" ] && access=${access}w
	if cd -P "$2"; then
		access=${access}x
		find_mount
	fi
	tell "$1-access" "$access"
	tell "$1-mount" "$options"
}

# read would take a byte a call, and a container host has thousands of mounts.
find_mount() {
	IFS=$nl
	# shellcheck disable=SC2013
	for line in $(cat /proc/self/mounts); do
		IFS=' '
		# shellcheck disable=SC2086
		set -- $line
		case $2 in *\\*) point=$(printf %b "$2") ;; *) point=$2 ;; esac
		case $PWD/ in
		"${point%/}"/*) [ ${#point} -lt ${#longest} ] || longest=$point options=$4 ;;
		esac
	done
}

# tell_space KEY PATH. GNU df gives blocks and inodes in one start; others need two.
tell_space() {
	if ! table=$(df -k --output=size,avail,itotal,iavail "$2"); then
		table=$(df -Pi "$2")
		tell "$1-inodes" "${table##*"$nl"}"
		tell "$1-heading" "$table"
		table=$(df -Pk "$2")
	fi
	tell "$1-space" "${table##*"$nl"}"
}
