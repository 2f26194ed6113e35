# shellcheck shell=sh disable=SC2034,SC2154
apart="$apart clock"

check_clock() { tell clock "$(date +%s.%N)"; }
