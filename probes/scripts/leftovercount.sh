# shellcheck shell=sh disable=SC2034,SC2154
apart="$apart leftovers"

check_leftovers() {
	[ -r "$tmp" ] || return
	set +f
	count=0
	each_leftover count_leftover
	tell leftovers $count
}

count_leftover() { count=$((count + 1)); }
