# shellcheck shell=sh disable=SC2034,SC2154
apart="$apart disk"

check_disk() {
	place=${workspace:-$HOME}
	until [ -d "${place:=/}" ]; do
		case $place in */*) place=${place%/*} ;; *) place= ;; esac
	done
	tell disk "$place"
	tell_space disk "$place"
}
