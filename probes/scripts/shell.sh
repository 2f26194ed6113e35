# shellcheck shell=sh
# Reads:  $SHELL.
# Writes: nothing.
# Runs:   nothing.

inline="$inline shell"

# The noise itself is seen by the client.
check_shell() { tell login-shell "${SHELL-}"; }
