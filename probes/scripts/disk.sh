# shellcheck shell=sh
# Reads:  the free space of the workspace or the home.
# Writes: nothing.
# Runs:   df, through folder.sh.

check_disk() {
	place=${workspace:-$HOME}
	until [ -d "${place:=/}" ]; do
		case $place in
		*/*) place=${place%/*} ;;
		*) place= ;;
		esac
	done
	tell disk "$place"
	tell_space disk "$place"
}
