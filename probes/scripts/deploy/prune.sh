# shellcheck shell=sh
# Reads:  the app's state, and the lists of its releases.
# Writes: removes our scraps. Of a release that the state does not list, it removes the files that a deploy put
#         there and nobody has changed, and the folders that this leaves empty. It renames what is in the way.
# Runs:   chmod, grep, mv, rm, rmdir, tr, xargs.

prune() {
	require_lock
	each_in "$own" prune_scrap
	each_in "$own/lists" prune_release
}

# No app has ever run from one of these.
prune_scrap() {
	case $1 in
	"claim-$rollout") ;;
	incoming-* | to-* | claim-* | next | list) remove "$own/$1" ;;
	esac
}

# remove tries again with write permission, since a release may hold read-only folders.
remove() {
	rm -rf "$1" && return
	chmod -R u+rwX "$1" || return
	rm -rf "$1"
}

# A release's id is 16 hexadecimal digits.
is_release_id() {
	case $1 in
	*[!0-9a-f]*) return 1 ;;
	????????????????) return 0 ;;
	*) return 1 ;;
	esac
}

prune_release() {
	is_release_id "$1" || return 0
	case $state in *" $1,"*) ;; *) remove_release "$1" ;; esac
}

# remove_release ID names what it leaves. The list goes last, so a prune that was killed is taken up again.
remove_release() {
	if is_folder "$root/releases/$1"; then
		remove_ours "$1" .
		if ! rmdir "$root/releases/$1"; then
			compare "$1" differences | grep -e ^added -e ^changed | say_each left "$1"
			[ -z "$(compare "$1" files)" ] || { say unpruned "$1" && return; }
			say remains "$1"
		fi
	fi
	rm -f "$own/lists/$1"
}

# remove_ours ID NAME
remove_ours() (
	cd "$root/releases/$1" || exit
	compare "$1" files "$2" | tr '\n\001' '\000\n' | xargs -0 -r rm -f
	compare "$1" folders "$2" | tr '\n\001' '\000\n' | xargs -0 -r rmdir
)

# move_to_free_name FROM TO adds a number to TO if that name is taken, and leaves the name in $free_name.
move_to_free_name() {
	free_name=$2
	tries=0
	while exists "$free_name"; do
		tries=$((tries + 1))
		free_name=$2.$tries
	done
	mv -T "$1" "$free_name"
}

# set_aside PATH keeps what is in our way, under a name beside it.
set_aside() {
	exists "$1" || return 0
	move_to_free_name "$1" "$1.kept" || return
	say aside "${free_name#"$root"/}"
}
