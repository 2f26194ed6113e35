# shellcheck shell=sh disable=SC2034,SC2154
apart="$apart workspace"

check_workspace() { [ -z "$workspace" ] || tell_folder workspace "$workspace"; }
