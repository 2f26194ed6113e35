# shellcheck shell=sh
# Reads:  the workspace's permissions and mount.
# Writes: nothing.
# Runs:   cat, through filesystem.sh.

if [ -n "$workspace" ]; then
	apart="$apart workspace"
else
	inline="$inline workspace"
fi

check_workspace() { [ -z "$workspace" ] || tell_folder workspace "$workspace"; }
