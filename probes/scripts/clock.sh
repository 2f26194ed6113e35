# shellcheck shell=sh
# Reads:  the time.
# Writes: nothing.
# Runs:   date.

apart="$apart clock"

check_clock() { tell clock "$(date +%s.%N)"; }
