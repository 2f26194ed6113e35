# shellcheck shell=sh
# Reads:  the names of deploy marks in the home, and of leftovers in the temp folder.
# Writes: nothing.
# Runs:   nothing.

check_leftovers() {
	set +f
	for mark in "$HOME"/.spark-remote-deploy-*@*; do
		pid=${mark%@*}
		[ -e "$mark" ] || continue
		is_running "${pid##*-}" || tell deploy "${mark##*@}"
	done
	[ -r "$tmp" ] || return
	count=0
	each_leftover count_one
	tell leftovers $count
}

count_one() { count=$((count + 1)); }
