# shellcheck shell=sh disable=SC2086,SC3013 # Every shell that we know has -ef.
# Reads:  the names and times of unit files, and what those that changed since the last reload want.
# Writes: nothing.
# Runs:   find, readlink, sed, systemctl show.

# systemd answers from the unit files as it last read them, and the next boot reads them anew.
# Each reload makes the folder $generated again, so that folder has the time of the last one.

# is_said_to_be_stale goes by NeedDaemonReload. Since systemd 255, enabling any unit without a reload sets that
# on all, even on the root slice. Then the times of the unit's own files decide.
is_said_to_be_stale() {
	[ "$needs_reload" = yes ] || return
	root_slice=${root_slice:-$(systemctl $scope show -p NeedDaemonReload -- -.slice)}
	[ "$root_slice" = NeedDaemonReload=yes ] || return 0
	[ -n "$fragment" ] || return
	IFS=' '
	changed=$(find -L "$fragment" $source_path $drop_ins -prune -cnewer "$generated") || return 0
	[ -n "$changed" ]
}

# is_overridden is true if a new file or a mask has taken the place of the unit's file. systemd does not notice that.
is_overridden() {
	case $fragment in */transient/* | */generator.early/*) return 1 ;; esac
	for file in "$own_units/$unit_id" "$own_units/${fragment##*/}"; do
		if [ -f "$file" ] || [ -c "$file" ]; then
			[ ! "$file" -ef "$fragment" ]
			return
		fi
	done
	return 1
}

# has_new_drop_in looks for itself, since systemd 252 overlooks a folder of them that is new.
has_new_drop_in() {
	[ "$load_state" = loaded ] || return
	IFS=$nl
	for folder in $lasting_folders; do
		[ -d "$folder/$unit_id.d" ] || continue
		set +f
		set -- "$folder/$unit_id.d"/*.conf
		set -f
		for file; do
			case "$drop_ins " in *"/${file##*/} "*) ;; *) [ ! -s "$file" ] || return 0 ;; esac
		done
	done
	return 1
}

has_another_file() {
	IFS=$nl
	for folder in $lasting_folders; do
		[ ! -e "$folder/${fragment##*/}" ] || return 0
	done
	return 1
}

# note_files adds to $row whether the unit's files are gone, or are not those that systemd has read.
note_files() {
	if [ -x "${fragment%/*}" ] && [ ! -e "$fragment" ]; then
		row="$row${tab}Deleted=yes"
		if has_another_file; then row="$row${tab}Stale=yes"; fi
	elif is_said_to_be_stale || is_overridden || has_new_drop_in; then
		row="$row${tab}Stale=yes"
	fi
	IFS=$nl
}

# tell_unread_changes tells the default target, and the units that are wanted by files which systemd has yet to read.
tell_unread_changes() {
	if [ -L "$own_units/default.target" ] && [ ! -L "$generated.early/default.target" ]; then
		goal=$(readlink "$own_units/default.target")
		tell "default ${goal##*/}"
	fi
	IFS=$nl
	wants='s/^ *(Wants|Requires|BindsTo|Upholds|Unit|Service) *=//p'
	lines=$(find -H $lasting_folders -type f -cnewer "$generated" -exec sed -En "$wants" {} +)
	for line in $lines; do tell "newly_wanted $line"; done
	IFS=' '
}
