# shellcheck shell=sh
# Reads:  the time.
# Writes: nothing.
# Runs:   date.

check_clock() { tell clock "$(date +%s.%N)"; }
