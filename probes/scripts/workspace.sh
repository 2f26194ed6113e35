# shellcheck shell=sh disable=SC2034,SC2154
if [ -n "$workspace" ]; then apart="$apart workspace"; else inline="$inline workspace"; fi

check_workspace() { [ -z "$workspace" ] || tell_folder workspace "$workspace"; }
