# shellcheck shell=sh disable=SC2086
# Reads:  the archive on stdin.
# Writes: releases/ID in the app's folder, its list, and a reserve of 256 KiB for a rollback on a full disk.
# Runs:   cat, grep, head, mkdir, mv, rm, sleep, sync, tar, tee, timeout.

# stage receives the archive, and makes it the folder releases/$new.
stage() {
	incoming=$own/incoming-$nonce
	mkdir -p "$incoming" "$own/lists" || give_up write
	[ -s "$own/reserve" ] || head -c 262144 /dev/urandom >"$own/reserve"
	receive
	if [ "$new" = "$live" ] && [ -d "$root/releases/$new" ]; then
		below=.
		each_in "$incoming" put_back
		sync -f "$root/releases" || sync
	else
		install_release
	fi
}

# tar can exit 0 on an archive that was cut, so only the hash says that all of it came.
receive() {
	say send "$size"
	hear_order
	[ "$word" = archive ] || give_up
	# One copy of the bytes goes to tar, and one through descriptor 5 to the hash.
	got=$({
		timeout $((300 + size / 100000)) head -c "$size" | tee /dev/fd/5 | {
			tar -xmpf - -C "$incoming" >/dev/null || echo 'this spoils the hash'
			cat >/dev/null
		}
	} 5>&1 | { openssl dgst -sha256 -r || sha256; }) # openssl is slow to start, but then much faster.
	[ "${got%% *}" = "$hash" ] || give_up unpack
}

install_release() {
	# The list is made while the files go to the disk.
	{ sync -f "$incoming" || sync; } &
	syncing=$!
	(cd "$incoming" && describe .) >"$own/list" || give_up write
	# Where times have no fraction, a write in this very second would go unseen.
	grep -q '^[^ ]* [^ ]* [0-9]*\.0*[1-9]' "$own/list" || sleep 1.1
	wait $syncing
	sync "$own/list"
	require_lock
	! has_list "$new" || remove_release "$new"
	set_aside "$root/releases/$new" || give_up write
	mv "$own/list" "$own/lists/$new" || give_up write
	mv -T "$incoming" "$root/releases/$new" || give_up write
}

# put_back NAME gives the live release a file that it has lost. It replaces nothing.
put_back() {
	if ! exists "$root/releases/$new/$below/$1"; then
		mv -T "$incoming/$below/$1" "$root/releases/$new/$below/$1" && add_to_list "$new" "$below/$1"
	elif is_folder "$root/releases/$new/$below/$1" && ! has_mount "$root/releases/$new/$below/$1"; then
		(
			below=$below/$1
			each_in "$incoming/$below" put_back
		)
	fi
}

# add_to_list ID NAME
add_to_list() {
	has_list "$1" || return 0
	(cd "$root/releases/$1" && describe "$2") >>"$own/lists/$1"
}

# write_file PATH TEXT gives up the reserve if the disk is full.
write_file() {
	printf %s "$2" >"$1" && return
	rm -f "$own/reserve"
	printf %s "$2" >"$1"
}

give_up() {
	prune
	refuse "${1:-stopped}"
}
