# shellcheck shell=sh
# Reads:  the shared paths of the live release and of the new one.
# Writes: moves the app's data from a release into shared/, and puts a link in its place. It overwrites nothing.
# Runs:   cp, ln, mkdir, mv, rm, rmdir, sync.

# These functions are called by each_shared, while the app is stopped. Each step can be repeated after a kill.

share_path() {
	why="shared $name"
	(umask "$account_umask" && mkdir -p "${kept%/*}") || return
	judge_live_path
	case $found in
	fixed | both)
		# A rollback can't wait for a merge, so that data stays where it is.
		is_rollback || return
		say unshared "$name"
		;;
	data)
		! exists "$kept" || rmdir "$kept" || return
		move_to_shared "$live" || return
		;;
	esac
	exists "$kept" || seed || return
	link_in "$new" || return
	link_live_release
	return 0
}

# seed begins with what the release ships there, or with an empty folder. A file is the app's to make.
seed() {
	if exists "$root/releases/$new/$name" && ! passes_a_link "$new"; then
		move_to_shared "$new"
	elif [ "$spelled" != "$name" ]; then
		(umask "$account_umask" && mkdir "$kept")
	fi
}

# move_to_shared ID is one rename. To another file system it is a copy, and the original is kept.
move_to_shared() {
	copy_journals "$1" || return
	copy=$kept.from-$1
	remove "$copy"
	# A hard link can be made just where a rename can.
	if ln "$own/locks/$me" "$copy"; then
		rm "$copy"
		mv -T "$root/releases/$1/$name" "$kept"
		return
	fi
	if ! cp -a "$root/releases/$1/$name" "$copy"; then
		remove "$copy"
		return 1
	fi
	sync -f "$copy" || sync
	set_aside "$root/releases/$1/$name" || return
	mv -T "$copy" "$kept"
}

# copy_journals ID comes before the move, so that a database is whole on either side of it.
copy_journals() {
	[ -f "$root/releases/$1/$name" ] || return 0
	for ending in $journals; do
		journal=$root/releases/$1/$name$ending
		[ ! -L "$journal" ] || continue
		# One from an interrupted move may no longer fit the database.
		set_aside "$kept$ending" || return
		[ -f "$journal" ] || continue
		cp -a "$journal" "$kept$ending" || return
		sync "$kept$ending" "${kept%/*}" || return
	done
}

# link_live_release lets the old release see the data too, since it is the way back. It never fails.
link_live_release() {
	[ -d "$root/releases/$live" ] || return 0
	# A copy is whole once its original has been set aside.
	if ! exists "$root/releases/$live/$name" && ! exists "$kept"; then
		mv -T "$kept.from-$live" "$kept"
	fi
	judge_live_path
	case $found in
	nothing | link) ! exists "$kept" || link_in "$live" ;;
	esac
	return 0
}

# link_in ID replaces the release's own copy of the path with the link.
link_in() {
	place=$root/releases/$1/$name
	if ! is_linked "$1"; then
		! passes_a_link "$1" || return
		! has_list "$1" || remove_ours "$1" "./$name"
		set_aside "$place" || return
		mkdir -p "${place%/*}" || return
		ln -s "$link" "$place" || return
	fi
	if [ -L "$place" ]; then add_to_list "$1" "./$name"; fi
	return 0
}
