# shellcheck shell=sh disable=SC2086
# Reads:  /proc/self/mountinfo, the links on the way to a declared mount point, whether it answers, and its free space.
# Writes: nothing. A look at an automount point makes the system mount it.
# Runs:   grep, readlink, sed, stat.

# escape_point PATH sets $point to the path as mountinfo writes it.
escape_point() {
	point=''
	rest=$1
	while [ -n "$rest" ]; do
		letter=${rest%"${rest#?}"}
		rest=${rest#?}
		case $letter in
		' ') point=$point\\040 ;;
		"$tab") point=$point\\011 ;;
		"$nl") point=$point\\012 ;;
		\\) point=$point\\134 ;;
		*) point=$point$letter ;;
		esac
	done
}

# find_mounts PATH sets $point, and $rows to the mounts on it and above it.
find_mounts() {
	escape_point "$1"
	above=$point
	points=' / '
	while [ -n "$above" ]; do
		points="$points$nl $above "
		above=${above%/*}
	done
	# The fourth column is "/" in most rows, so the columns before the mount point are joined to what is searched.
	rows=$(sed 's/^\([^ ]*\) \([^ ]*\) \([^ ]*\) [^ ]* \([^ ]*\) /\1,\2,\3 \4 ,/' /proc/self/mountinfo |
		grep_any "$points")
	[ $? -le 1 ] || tell "error the mounts can't be searched"
}

is_listed() { case $rows in *" $point ,"*) ;; *) return 1 ;; esac; }

# resolve PATH sets $real. It fails if a folder on the way is closed to us.
resolve() {
	nearest=$1
	while [ -n "$nearest" ] && [ ! -e "$nearest" ] && [ ! -L "$nearest" ]; do nearest=${nearest%/*}; done
	real=$1
	if [ "$nearest" = "$1" ] && [ -e "$1" ]; then
		need readlink || return
		real=$(readlink -f "$1") && return
	elif [ -e "$nearest/." ] || [ -f "$nearest" ]; then
		return 0
	elif [ -L "$nearest" ]; then
		case $(stat -L "$nearest" 2>&1) in *'No such file'*) return 0 ;; esac
	fi
	tell "error this account can't look into $nearest"
	return 1
}

# tell_mount_row ROW DEVICE tells "mount ID PARENT POINT TYPE SOURCE OPTIONS", and whether it is of that device.
# shellcheck disable=SC3013 # Every shell that we know has -ef.
tell_mount_row() {
	device=$2
	IFS=' '
	set -- ${1%% - *} - ${1#* - }
	ids=${1%,*}
	numbers=${1##*,}
	place=$2
	options=${3#,}
	while [ "$1" != - ]; do shift; done
	# A source may be empty.
	[ $# -gt 3 ] || set -- - "$2" none "${3-}"
	tell "mount ${ids%,*} ${ids#*,} $place $2 $3 $options,$4"
	[ -b "$device" ] || return 0
	if [ "$device" -ef "$3" ] || [ "$device" -ef "/dev/block/$numbers" ]; then tell "same_device ${ids%,*}"; fi
}

# tell_life asks the file system on $real for its figures. A network's file system asks its server for those.
tell_life() {
	if ! have stat; then
		tell 'life unknown the target lacks stat'
	elif words=$(stat -f -c %b "$real" 2>&1); then
		tell 'life answers'
	else
		case ${words##*: } in
		'Function not implemented'*) tell 'life answers' ;;
		'Permission denied'*) tell "life unknown this account can't reach it" ;;
		*) tell "life dead ${words##*: }" ;;
		esac
	fi
}

# ask_mount_point PATH [DEVICE]. A path that is listed is touched last, so that a dead mount is still described.
ask_mount_point() {
	need grep sed || return
	if [ ! -r /proc/self/mountinfo ]; then
		tell "error /proc/self/mountinfo can't be read"
		return
	fi
	decode_path "$1"
	real=$path
	find_mounts "$real"
	if ! is_listed; then
		resolve "$path" || return
		if [ -b "$real" ]; then tell device; fi
		find_mounts "$real"
	fi
	case ${rows##*"$nl"} in
	*" $point ,"*' - autofs '*) [ -e "$real/." ] && find_mounts "$real" ;;
	esac
	[ -n "$rows" ] || [ -n "$(sed -n 1p /proc/self/mountinfo)" ] || tell 'error no mount is listed'
	tell "point $point"
	decode "${2-}"
	IFS=$nl
	for row in $rows; do tell_mount_row "$row" "$text"; done
	is_listed || return 0
	within $((4 * slowness)) tell_life || tell "life dead no answer in $((4 * slowness))s"
}

# The figures are the size of a block, the blocks in all, free and free for a plain account, and inodes in all and free.
space_format='%S %b %f %a %c %d'

ask_space() {
	need stat || return
	decode_path "$1"
	if figures=$(stat -f -c "$space_format" "$path" 2>&1); then
		tell "space $figures"
	else
		tell "error stat says ${figures##*: }"
	fi
}
