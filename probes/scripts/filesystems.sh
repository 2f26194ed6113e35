# shellcheck shell=sh disable=SC2016
# Reads:  /proc/self/mountinfo, the free space of local file systems, and ext4's record of errors.
# Writes: nothing.
# Runs:   mawk or awk, stat, and after an error cat and grep.

mounts=/proc/self/mountinfo

# Mounts are chosen by type, so a dead network mount is never touched, and an image never counts.
check_filesystems() {
	tell_errors
	tell_mounts space '$6~/^rw/&&($5=="/"||/ - (ext[234]|xfs|btrfs|zfs|f2fs|bcachefs|jfs|vfat|exfat|tmpfs) /)'
	# An XFS that has shut down still tells its space, and fails all else.
	for line in $table; do
		[ -e "/${line#* /}" ] || tell io-error "$line"
	done
}

tell_errors() {
	set +f
	for folder in /sys/fs/ext4/*; do
		read -r count <"$folder/errors_count" || continue
		[ "$count" = 0 ] && continue
		name=${folder##*/}
		line=$(grep " $(cat "/sys/class/block/$name/dev") " $mounts)
		tell ext4 "$count $(cat "$folder/last_error_time") $(grep ^errors "/proc/fs/ext4/$name/options") $line"
	done
	set -f
}

# tell_mounts KEY CONDITION sends the space of each mount that fits awk's condition, once for each device.
# Unlike df, stat looks at no mount but those that it is given.
tell_mounts() {
	key=$1 IFS=$nl awk=awk
	# gawk takes three times as long to start.
	have mawk && awk=mawk
	# The first pass finds the mounts that others cover. A backslash is made ready for printf.
	table=$($awk 'NR==FNR{top[$5]=$1;next}'"$2"'&&top[$5]==$1&&!seen[$3]++{gsub(/\\/,"&0",$5);print $NF~/^ro/?$0:$5}' \
		$mounts $mounts) || return
	set --
	for line in $table; do
		case $line in
		[!/]*) tell read-only "$line" ;;
		*\\*) set -- "$@" "$(printf %b "$line")" ;;
		*) set -- "$@" "$line" ;;
		esac
	done
	table=$(stat -fc '%S %b %a %c %d %T %n' "$@")
	# A long table is cut, so those with under 5% of their blocks or inodes free go first.
	[ ${#table} -lt 3000 ] ||
		table=$(printf %s "$table" | awk '$3*20<$2||$5*20<$4{print;next}{rest=rest $0 RS}END{print rest}')
	tell_lines "$key" "$table"
}
