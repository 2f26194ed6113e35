# shellcheck shell=sh disable=SC2034,SC2154
apart="$apart leftovers"

check_leftovers() {
	set +f
	for mark in "$HOME"/.spark-remote-deploy-*@*; do
		pid=${mark%@*}
		[ -e "$mark" ] && ! is_running "${pid##*-}" && tell deploy "${mark##*@}"
	done
	[ -r "$tmp" ] || return
	count=0
	each_leftover count_leftover
	tell leftovers $count
}

count_leftover() { count=$((count + 1)); }
