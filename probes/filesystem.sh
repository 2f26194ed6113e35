# shellcheck shell=sh disable=SC2034,SC2154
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
		while read -r _ point _ flags _; do
			case $point in *\\*) point=$(printf %b "$point") ;; esac
			case $PWD/ in "${point%/}"/*) [ ${#point} -lt ${#longest} ] || longest=$point options=$flags ;; esac
		done </proc/self/mounts
	fi
	tell "$1-access" "$access"
	tell "$1-mount" "$options"
}

# tell_space KEY PATH. GNU df gives blocks and inodes in one start; others need two.
tell_space() {
	flush
	if ! table=$(df -k --output=size,avail,itotal,iavail "$2"); then
		table=$(df -Pi "$2")
		tell "$1-inodes" "${table##*"$newline"}"
		tell "$1-heading" "$table"
		table=$(df -Pk "$2")
	fi
	tell "$1-space" "${table##*"$newline"}"
}
