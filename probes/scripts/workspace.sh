# shellcheck shell=sh
# Reads:  the workspace's permissions and mount.
# Writes: nothing.
# Runs:   cat, through folder.sh.

check_workspace() { tell_folder workspace "$workspace"; }
