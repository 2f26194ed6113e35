# shellcheck shell=sh
# Reads:  the temp folder's permissions, mount and free space.
# Writes: nothing.
# Runs:   cat and df, through folder.sh.

check_tmp() {
	tell_folder tmp "$tmp"
	flush
	tell_space tmp "$tmp"
}
