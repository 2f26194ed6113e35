# shellcheck shell=sh disable=SC2034,SC2154
apart="$apart tmp"

check_tmp() {
	tell_folder tmp "$tmp"
	flush
	tell_space tmp "$tmp"
}
