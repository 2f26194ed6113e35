# shellcheck shell=sh disable=SC2034,SC2154
apart="$apart tmp"

check_tmp() {
	tell_folder tmp "$tmp"
	tell_space tmp "$tmp"
}
